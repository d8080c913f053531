"""The command that serves editors."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from maatml import steps
from maatml.cli.options import INSPECT
from maatml.cli.shell import Result, command


@command("schema", INSPECT)
def schema(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="Include this folder's plugins.")] = None,
) -> Result:
    """Print the JSON Schema of model.yml, for editors."""
    document = steps.schema(folder)
    return Result(document, json.dumps(document, indent=2) + "\n")
