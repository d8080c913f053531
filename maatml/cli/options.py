"""Arguments and options that several commands take."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

BUILD, JUDGE, INSPECT = "Build", "Judge", "Inspect"

Folder = Annotated[Path, Argument(metavar="DIR", help="The model folder.")]
Bare = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Overrides, as in training.epochs=3.")
]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="An override. May be repeated.")]
Checkpoint = Annotated[
    str, Option("--checkpoint", "--run", metavar="RUN", help="A run's id, or a unique prefix of it.")
]
Device = Annotated[str | None, Option(help="auto, cpu, mps, gpu, cuda or cuda:N.")]
Seed = Annotated[int | None, Option(help="Short for training.seed=SEED.")]
Seeds = Annotated[int | None, Option(metavar="N", help="A run at each of N seeds, from the plan's own up.")]
Multirun = Annotated[bool, Option("--multirun", "-m", help="Sweep overrides such as training.epochs=2,4.")]
Smoke = Annotated[bool, Option("--smoke", help="Rehearse with the `smoke` settings.")]
Write = Annotated[bool, Option("--write", help="Put the result into model.yml.")]


def overrides(bare: list[str] | None, given: list[str] | None) -> list[str]:
    return [*(bare or ()), *(given or ())]


def typed(*words: object) -> str:
    """A maatml command, ready to paste."""
    return shlex.join(["maatml", *map(str, words)])
