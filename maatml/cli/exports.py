"""The commands that make an export, check it, and use it."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import BUILD, INSPECT, Bare, Checkpoint, Device, Folder, Set, overrides
from maatml.cli.shell import command


@command("export", BUILD)
def export(
    folder: Folder,
    bare: Bare = None,
    checkpoint: Checkpoint = "latest",
    out: Annotated[Path | None, Option(metavar="D", help="The default is output/export/<run>.")] = None,
    ungated: Annotated[
        bool, Option("--ungated", help="Export whatever the verdict. The manifest says so.")
    ] = False,
    given: Set = None,
) -> Result:
    """Write a folder that holds a cleared run's model and its evidence."""
    from maatml.render.runs import export_view

    exported = steps.export(folder, checkpoint, out=out, ungated=ungated, overrides=overrides(bare, given))
    return Result(exported, export_view(exported))


@command("verify", INSPECT, judges=True)
def verify(path: Annotated[Path, Argument(help="An export, or its manifest.")]) -> Result:
    """Check that an export is whole and unchanged."""
    from maatml.judge.findings import judge_verification
    from maatml.render.runs import verification_view

    verification = steps.verify(path)
    decision = judge_verification(verification)
    return Result(verification, verification_view(verification), decision.status, {"export": decision})


@command("predict", BUILD)
def predict(
    folder: Annotated[Path, Argument(metavar="EXPORT", help="An export's folder.")],
    rows: Annotated[Path, Argument(metavar="INPUT", help="A table of rows.")],
    out: Annotated[Path | None, Option(metavar="F", help="Write the JSON Lines here.")] = None,
    device: Device = None,
) -> Result:
    """Answer new rows with an export, as JSON Lines."""
    answers = steps.predict(folder, rows, out=out, device=device or "auto")
    lines = "" if out else "".join(json.dumps(answer, ensure_ascii=False) + "\n" for answer in answers)
    return Result({"predictions": answers}, lines)
