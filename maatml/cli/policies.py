"""The commands that measure and judge predictions made elsewhere."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from maatml import steps
from maatml.cli.answers import Result
from maatml.cli.options import Set, overrides
from maatml.cli.shell import command

if TYPE_CHECKING:
    from maatml.records.reports import Report

TABLES = "Any model's predictions"

Bare = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings, as in input.target_column=y.")
]
Task = Annotated[str | None, Option(metavar="T", help="regression, classification, multiclass or score.")]
GroupBy = Annotated[str | None, Option(metavar="COL", help="Rows that share its value count as one.")]
Out = Annotated[Path | None, Option(metavar="F", help="Where to write the answer, as JSON.")]
ReportFile = Annotated[Path, Argument(metavar="REPORT", help="A Report, as JSON.")]
_POLICY = Option(metavar="F", help="A quality policy, or the name of a preset.")


def receipt(report: "Report") -> Result:
    from maatml.render.receipts import receipt_view

    return Result(report, receipt_view(report), report.gates.status if report.gates else "pass")


@command("score", TABLES, judges=True)
def score(
    table: Annotated[Path, Argument(metavar="TABLE", help="Columns sample_id, target and prediction.")],
    bare: Bare = None,
    task: Task = None,
    slices: Annotated[list[str] | None, Option("--slice", metavar="COL", help="May be repeated.")] = None,
    group_by: GroupBy = None,
    policy: Annotated[str | None, _POLICY] = None,
    out: Out = None,
    given: Set = None,
) -> Result:
    """Measure a table of predictions, with intervals, and judge it by a policy."""

    changes = overrides(bare, given)
    report = steps.score(
        table, task=task, slices=slices or (), group_by=group_by, policy=policy, out=out, overrides=changes
    )
    return receipt(report)


@command("compare", TABLES)
def compare(
    candidate: Annotated[Path, Argument(metavar="CANDIDATE", help="A table or a Report.")],
    baseline: Annotated[Path, Argument(metavar="BASELINE", help="Another, of the same rows.")],
    bare: Bare = None,
    metric: Annotated[str | None, Option(metavar="M", help="What a comparison rule will read.")] = None,
    task: Task = None,
    group_by: GroupBy = None,
    out: Out = None,
    given: Set = None,
) -> Result:
    """Pair two models' results by id, and measure the difference."""

    changes = overrides(bare, given)
    report = steps.compare(
        candidate, baseline, metric=metric, task=task, group_by=group_by, out=out, overrides=changes
    )
    return receipt(report)


@command("gate", TABLES, judges=True)
def gate(
    report: ReportFile,
    policy: Annotated[str, _POLICY],
    out: Out = None,
    trust_store: Annotated[Path | None, Option(metavar="F", help="The keys that you trust.")] = None,
    require_trusted_signer: Annotated[
        bool, Option("--require-trusted-signer", help="Judge only what one of those keys signed.")
    ] = False,
) -> Result:
    """Check a Report's integrity, and judge it by a quality policy."""
    from maatml.render.receipts import policy_decision_view

    decision = steps.gate(
        report, policy, out=out, trust_store=trust_store, require_trusted_signer=require_trusted_signer
    )
    return Result(decision, policy_decision_view(decision), decision.status)
