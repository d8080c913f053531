"""The command that writes a folder's history for a reviewer."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import INSPECT, Folder
from maatml.cli.shell import command


@command("report", INSPECT)
def report(
    folder: Folder,
    format: Annotated[Literal["md", "csv", "html"], Option(help="HTML is one self-contained page.")] = "md",
    out: Annotated[Path | None, Option(metavar="F", help="The default is output/REPORT.<format>.")] = None,
) -> Result:
    """Write the verdict, the evidence and the history, from the records alone."""
    written = steps.report(folder, format=format, out=out)
    return Result(written, f"{written.path}\n")
