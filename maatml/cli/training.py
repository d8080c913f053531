"""The commands that make runs, list them and move them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import (
    BUILD,
    INSPECT,
    Bare,
    Device,
    Folder,
    Multirun,
    Seed,
    Seeds,
    Set,
    Smoke,
    overrides,
    typed,
)
from maatml.cli.shell import command
from maatml.errors import refuse


@command("train", BUILD)
def train(
    folder: Folder,
    bare: Bare = None,
    seed: Seed = None,
    seeds: Seeds = None,
    multirun: Multirun = False,
    rank_by: Annotated[str | None, Option(metavar="M", help="The metric that orders a sweep.")] = None,
    smoke: Smoke = False,
    resume: Annotated[str | None, Option(metavar="RUN", help="Finish an interrupted run.")] = None,
    device: Device = None,
    given: Set = None,
) -> Result:
    """Train a run, a study of several seeds, or a sweep."""
    from maatml.plan.overrides import as_overrides
    from maatml.render.runs import trained_view

    changes = [*overrides(bare, given), *as_overrides(seed=seed, device=device)]
    if not multirun and seeds is None:
        _check_unused("--multirun", rank_by=rank_by)
        run = steps.train(folder, smoke=smoke, resume=resume, overrides=changes)
        return Result(run, trained_view(run))
    if resume:
        raise refuse("--resume finishes one run", fix="To finish a study, give its command again.")

    from maatml.render.studies import study_view

    study = steps.train_study(
        folder, seeds=seeds, multirun=multirun, smoke=smoke, rank_by=rank_by, overrides=changes
    )
    derive = typed("gates", "derive", folder, "--seed-study", study.study, "--write")
    return Result(study, study_view(study, derive), study.status)


@command("runs", INSPECT)
def runs(
    folder: Folder,
    names: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Compare just these, in full.")
    ] = None,
    pack: Annotated[str | None, Option(metavar="RUN", help="Write the run into a bundle.")] = None,
    with_checkpoints: Annotated[bool, Option("--with-checkpoints", help="Pack them too.")] = False,
    key: Annotated[Path | None, Option(metavar="F", help="Sign the bundle with this private key.")] = None,
    adopt: Annotated[Path | None, Option(metavar="BUNDLE", help="Take in a run from a bundle.")] = None,
    force: Annotated[bool, Option("--force", help="Adopt another recipe, or a run that is here.")] = False,
    trust_store: Annotated[Path | None, Option(metavar="F", help="The keys of known signers.")] = None,
    require_trusted_signer: Annotated[
        bool, Option("--require-trusted-signer", help="Refuse a bundle that none of them signed.")
    ] = False,
) -> Result:
    """List the runs with their results and the settings on which they differ, or pack or adopt one."""
    from maatml.render.runs import adopted_view, comparison_view, listing_view, packed_view

    if bool(names) + (pack is not None) + (adopt is not None) > 1:
        raise refuse("compare runs, --pack one or --adopt one, but only one of these at a time")
    if pack is None:
        _check_unused("--pack", with_checkpoints=with_checkpoints, key=key)
    if adopt is None:
        _check_unused(
            "--adopt", force=force, trust_store=trust_store, require_trusted_signer=require_trusted_signer
        )
    if pack is not None:
        packed = steps.pack(folder, pack, with_checkpoints=with_checkpoints, key=key)
        return Result(packed, packed_view(packed))
    if adopt is not None:
        adopted = steps.adopt(
            folder, adopt, force=force, trust_store=trust_store, require_trusted_signer=require_trusted_signer
        )
        return Result(adopted, adopted_view(adopted))
    listing = steps.runs(folder, names or ())
    return Result(listing, comparison_view(listing) if names else listing_view(listing))


def _check_unused(absent: str, **options: object) -> None:
    if name := next((name for name, value in options.items() if value), None):
        raise refuse(f"--{name.replace('_', '-')} goes with {absent}")
