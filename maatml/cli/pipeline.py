"""The command that takes a folder from its data to a verified export."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import BUILD, Bare, Device, Seed, Set, Smoke, overrides, typed
from maatml.cli.shell import command
from maatml.errors import refuse


@command("run", BUILD, judges=True)
def run(
    folder: Annotated[
        Path, Argument(metavar="DIR|EVAL.yaml", help="A model folder, or the evaluation of a table.")
    ],
    bare: Bare = None,
    smoke: Smoke = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only show what would happen, as `plan` does.")
    ] = False,
    seed: Seed = None,
    device: Device = None,
    given: Set = None,
) -> Result:
    """Prepare, train, evaluate against the gates, export and verify. Skips what is fresh.

    Given an evaluation file, measure and judge the table of predictions that it names.
    """
    from maatml.cli.configuration import plan
    from maatml.cli.policies import receipt

    if folder.suffix.lower() in (".yaml", ".yml") and folder.stem != "model" and not folder.is_dir():
        if smoke or dry_run or device or seed is not None:
            raise refuse("--smoke, --dry-run, --seed and --device are for a model folder", file=folder)
        return receipt(steps.run_evaluation(folder, overrides(bare, given)))

    from maatml.plan.overrides import as_overrides
    from maatml.render.runs import passage_view

    changes = [*overrides(bare, given), *as_overrides(seed=seed, device=device)]
    if dry_run:
        return plan(folder, changes, smoke)
    passage = steps.run(folder, smoke=smoke, overrides=changes)
    derive = typed("gates", "derive", folder, "--run", passage.run_id, "--write")
    return Result(passage, passage_view(passage, derive), passage.status)
