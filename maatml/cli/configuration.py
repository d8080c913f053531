"""The commands about a folder's configuration."""

from typing import Annotated

from typer import Argument

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import INSPECT, Bare, Folder, Multirun, Seeds, Set, Smoke, overrides
from maatml.cli.shell import command


@command("plan", INSPECT)
def plan(
    folder: Folder,
    bare: Bare = None,
    smoke: Smoke = False,
    given: Set = None,
    seeds: Seeds = None,
    multirun: Multirun = False,
) -> Result:
    """Show the resolved plan, each value's origin, and what `run` would do. Writes nothing."""
    from maatml.render.plans import dry_run_view

    changes = overrides(bare, given)
    if multirun or seeds is not None:
        from maatml.render.studies import planned_study_view

        study = steps.plan_study(folder, seeds=seeds, multirun=multirun, smoke=smoke, overrides=changes)
        return Result(study, planned_study_view(study))
    dry_run = steps.plan(folder, smoke=smoke, overrides=changes)
    return Result(dry_run, dry_run_view(dry_run))


@command("diff", INSPECT)
def diff(
    folder: Folder,
    a: Annotated[str, Argument(metavar="A", help="A run, git revision or folder.")],
    rest: Annotated[
        list[str] | None, Argument(metavar="[B] [KEY=VALUE]...", help="B defaults to the working plan.")
    ] = None,
    given: Set = None,
) -> Result:
    """Compare two plans, and say what each difference makes stale."""
    from maatml.render.plans import diff_view

    bare = list(rest or ())
    b = bare.pop(0) if bare and "=" not in bare[0] and not bare[0].startswith("~") else None
    found = steps.diff(folder, a, b, overrides=overrides(bare, given))
    return Result(found, diff_view(found))
