"""The command that serves editors."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import INSPECT
from maatml.cli.shell import command


@command("schema", INSPECT)
def schema(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="Include this folder's plugins.")] = None,
    of: Annotated[
        Literal["policy", "release", "evaluation"] | None, Option(help="Another kind of file than model.yml.")
    ] = None,
) -> Result:
    """Print the JSON Schema of model.yml or of a policy, for editors."""
    document = steps.schema(folder, of=of)
    return Result(document, json.dumps(document, indent=2) + "\n")
