"""The commands that deal rows into populations, and check them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import BUILD, INSPECT, Bare, Folder, Set, overrides
from maatml.cli.shell import command


@command("prepare", BUILD)
def prepare(folder: Folder, bare: Bare = None, given: Set = None) -> Result:
    """Deal the rows into train, val and test."""
    from maatml.render.data import corpus_view

    lock = steps.prepare(folder, overrides=overrides(bare, given))
    return Result(lock, corpus_view(lock))


@command("audit", INSPECT, judges=True)
def audit(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="The model folder.")] = None,
    bare: Bare = None,
    recompute: Annotated[
        bool, Option("--recompute", help="Work out every Report again from its rows.")
    ] = False,
    given: Set = None,
) -> Result:
    """Check the splits on disk against their sources and policy, and the folder and environment."""
    from maatml.judge.findings import judge_audit
    from maatml.render.data import audit_view

    found = steps.audit(folder, recompute=recompute, overrides=overrides(bare, given))
    decision = judge_audit(found)
    return Result(found, audit_view(found), decision.status, {"audit": decision})
