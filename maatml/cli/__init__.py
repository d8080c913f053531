"""The command line: arguments in, text or JSON out. Each command calls one function of `maatml.steps`."""

import pkgutil
from collections.abc import Sequence
from importlib import import_module

from maatml.cli.shell import app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    try:
        app(args=arguments, prog_name="maatml")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
