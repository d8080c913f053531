"""A command line that stands for several plans, and the overrides on it that are Hydra's own."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from math import prod
from pathlib import Path

from maatml.errors import Refusal, refuse
from maatml.plan.compiled import MODEL_FILE
from maatml.plan.documents import MAX_VALUES, read_text
from maatml.plan.overrides import parse_override, spell

MAX_JOBS = 1_000


def split_launch(overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    """The overrides of the plan, and those that tell Hydra how to launch jobs."""
    launch = [text for text in overrides if re.match(r"[+~]*hydra[./=@]", text)]
    return [text for text in overrides if text not in launch], launch


def refuse_launch(overrides: Sequence[str]) -> None:
    if launch := split_launch(overrides)[1]:
        fix = "Launchers serve `train --seeds N` and `train --multirun`. For one run, use --seeds 1."
        raise Refusal(parse_override(launch[0]).origin.problem("there are no jobs to launch here", fix))


def combinations(overrides: Sequence[str], seeds: int = 1) -> list[list[str]]:
    """The overrides of each plan in the sweep, in Hydra's order: the last key changes fastest."""
    axes = [_choices(text) for text in overrides]
    check_size(prod(map(len, axes)) * seeds)
    return [list(combination) for combination in product(*axes)]


def check_size(jobs: int) -> None:
    if not 1 <= jobs <= MAX_JOBS:
        # A longer range is never read to its end.
        count = f"{jobs:,}" if jobs < MAX_VALUES else f"{MAX_VALUES:,} or more"
        raise refuse(f"a study has 1 to {MAX_JOBS:,} jobs, and this one would have {count}")


def capture(folder: Path) -> dict[Path, str]:
    """The texts that a folder's plans are composed from, as they stand now."""
    texts = {}
    for file in (folder / MODEL_FILE, *folder.glob("conf/**/*.yaml"), *folder.glob("conf/**/*.yml")):
        with suppress(Refusal):  # The compiler reports a bad file, if a plan names it.
            texts[file] = read_text(file)
    return texts


def _choices(text: str) -> list[str]:
    override = parse_override(text)
    if override.deletes or len(values := override.values()) == 1:
        return [text]
    return [f"{override.sign}{override.name}={spell(value)}" for value in values]
