"""The command that has a teacher label prompts."""

from pathlib import Path
from typing import Annotated

from typer import Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import BUILD, Bare, Folder, Set, overrides
from maatml.cli.shell import command


@command("distill", BUILD)
def distill(
    folder: Folder,
    bare: Bare = None,
    prompts: Annotated[Path | None, Option(metavar="F", help="In place of distill.prompt_source.")] = None,
    replay: Annotated[bool, Option("--replay", help="Use cached replies only, and no network.")] = False,
    given: Set = None,
) -> Result:
    """Have a teacher label a pool of prompts, and keep what the validator passes."""
    from maatml.render.distillation import distillation_view

    record = steps.distill(folder, prompts=prompts, replay=replay, overrides=overrides(bare, given))
    return Result(record, distillation_view(record), record.status)
