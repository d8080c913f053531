"""The command line: arguments in, text or JSON out. Each command calls one function of `maatml.steps`."""

import gc
from collections.abc import Sequence
from importlib import import_module

from maatml.cli.shell import app

# Importing a module registers its commands, and --help lists them in that order.
_MODULES = (
    "starting", "pipeline", "data", "training", "exports", "distillation", "evaluation", "floors",
    "configuration", "schemas", "reporting", "policies", "sharing", "cohorts",
)  # fmt: skip


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
    try:
        app(args=arguments, prog_name="maatml")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def program() -> int:
    """`main` for a process of its own, where the garbage collector is ours to tune."""
    # Imports and rows make millions of objects that live to the end, and scanning them finds nothing.
    # The first collection waits longest: torch, Lightning and transformers alone make over a million.
    gc.set_threshold(1_500_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(200_000))
    code = main()
    gc.freeze()
    return code
