"""The commands that make runs, and list them."""

from typing import Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.options import BUILD, INSPECT, Bare, Device, Folder, Seed, Set, Smoke, overrides
from maatml.cli.shell import Result, command


@command("train", BUILD)
def train(
    folder: Folder,
    bare: Bare = None,
    seed: Seed = None,
    smoke: Smoke = False,
    resume: Annotated[str | None, Option(metavar="RUN", help="Finish an interrupted run.")] = None,
    device: Device = None,
    given: Set = None,
) -> Result:
    """Train a run."""
    from maatml.render.runs import trained_view

    run = steps.train(
        folder, seed=seed, smoke=smoke, resume=resume, device=device, overrides=overrides(bare, given)
    )
    return Result(run, trained_view(run))


@command("runs", INSPECT)
def runs(
    folder: Folder,
    names: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Compare just these, in full.")
    ] = None,
) -> Result:
    """List the runs, with their results and the settings on which they differ."""
    from maatml.render.runs import comparison_view, listing_view

    listing = steps.runs(folder, names or ())
    return Result(listing, comparison_view(listing) if names else listing_view(listing))
