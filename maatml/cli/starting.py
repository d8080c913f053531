"""The command that starts a model folder."""

from pathlib import Path
from typing import Annotated

from typer import Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import BUILD, Folder, typed
from maatml.cli.shell import command


@command("init", BUILD)
def init(
    folder: Folder,
    example: Annotated[
        str | None, Option(metavar="NAME", help="A bundled example. The default is tickets.")
    ] = None,
    data: Annotated[Path | None, Option("--from", metavar="DATA", help="Your own table of rows.")] = None,
    target: Annotated[str | None, Option(metavar="COL", help="The column of --from to predict.")] = None,
) -> Result:
    """Start a model folder, from an example or from your own data."""
    from maatml.render.plans import started_view

    started = steps.init(folder, example=example, data=data, target=target)
    return Result(started, started_view(started, typed(*started.next_command)))
