"""The commands that measure a run, derive its gates and threshold, and say whether it ships."""

from typing import Annotated, Literal

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import JUDGE, Bare, Checkpoint, Device, Folder, Set, Write, overrides
from maatml.cli.shell import command, subcommands


@command("evaluate", JUDGE, judges=True)
def evaluate(
    folder: Folder,
    bare: Bare = None,
    checkpoint: Checkpoint = "latest",
    split: Annotated[Literal["train", "val", "test"], Option(help="The population to measure.")] = "test",
    gate: Annotated[bool, Option("--gate", help="Let the gates set the exit code.")] = False,
    strict_population: Annotated[
        bool, Option("--strict-population", help="Refuse floors derived on another benchmark.")
    ] = False,
    blind: Annotated[
        bool, Option("--blind", help="Spend the blind rows, and enforce the gates on them.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Repeat a blind spend. It is recorded as forced.")] = False,
    cache: Annotated[
        bool | None, Option("--cache/--no-cache", help="Reuse and keep the raw predictions.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Measure only N rows, as an exploration.")] = None,
    device: Device = None,
    given: Set = None,
) -> Result:
    """Measure a run, and judge it by the gates."""
    from maatml.render.runs import evaluation_view

    report = steps.evaluate(
        folder,
        checkpoint,
        split=split,
        gate=gate,
        strict_population=strict_population,
        blind=blind,
        force=force,
        cache=cache,
        limit=limit,
        device=device,
        overrides=overrides(bare, given),
    )
    status = report.gates.status if report.gates and report.gates.enforced else "pass"
    return Result(report, evaluation_view(report), status)


@command(
    "derive",
    group=subcommands("operating-point", "Choose the decision threshold on val.", JUDGE),
    judges=True,
)
def derive_operating_point(
    folder: Folder,
    run: Checkpoint = "latest",
    split: Annotated[str, Option(help="Only val may choose a threshold.")] = "val",
    write: Write = False,
    confirm_on_test: Annotated[
        bool, Option("--confirm-on-test", help="Spend one look at test on that cut.")
    ] = False,
) -> Result:
    """Sweep a run's val predictions for the best objective under the budget."""
    from maatml.render.derivations import operating_point_view

    point = steps.derive_operating_point(
        folder, run, split=split, write=write, confirm_on_test=confirm_on_test
    )
    return Result(point, operating_point_view(point), point.status)


@command("ship-check", JUDGE, judges=True)
def ship_check(
    folder: Folder,
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="The run to ship.")] = "latest",
    baseline: Annotated[str | None, Argument(metavar="[BASELINE]", help="The run that it replaces.")] = None,
    replay: Annotated[bool, Option("--replay", help="Evaluate both again on today's benchmark.")] = False,
    max_regression: Annotated[
        float | None, Option(metavar="X", help="The worsening to allow in any gated metric.")
    ] = None,
) -> Result:
    """Say SHIP or DO NOT SHIP, from the floors, the baseline and the population."""
    from maatml.render.decisions import verdict_view

    verdict = steps.ship_check(folder, candidate, baseline, replay=replay, max_regression=max_regression)
    return Result(verdict, verdict_view(verdict), "pass" if verdict.ship else "fail")
