"""The command that takes a folder from its data to a verified export."""

from typing import Annotated

from typer import Option

from maatml import steps
from maatml.cli.configuration import plan
from maatml.cli.options import BUILD, Bare, Device, Folder, Seed, Set, Smoke, overrides, typed
from maatml.cli.shell import Result, command


@command("run", BUILD)
def run(
    folder: Folder,
    bare: Bare = None,
    smoke: Smoke = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only show what would happen, as `plan` does.")
    ] = False,
    seed: Seed = None,
    device: Device = None,
    given: Set = None,
) -> Result:
    """Prepare, train, evaluate against the gates, export and verify. Skips what is fresh."""
    from maatml.plan.overrides import as_overrides
    from maatml.render.runs import passage_view

    changes = [*overrides(bare, given), *as_overrides(seed=seed, device=device)]
    if dry_run:
        return plan(folder, changes, smoke)
    passage = steps.run(folder, smoke=smoke, overrides=changes)
    derive = typed("gates", "derive", folder, "--run", passage.run_id, "--write")
    return Result(passage, passage_view(passage, derive), passage.status)
