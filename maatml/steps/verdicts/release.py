"""Whether a run is cleared for release, worked out afresh from its evidence and today's rules."""

from collections.abc import Iterator, Sequence

from maatml.judge.gates import derived_floor_rules
from maatml.judge.rules import Condition, judge
from maatml.records.base import now
from maatml.records.decisions import GateDecision
from maatml.records.reports import Report
from maatml.records.runs import Run
from maatml.records.verdicts import Release, recorded_releases, recorded_verdicts
from maatml.steps.verdicts.gating import judge_gates
from maatml.steps.verdicts.provenance import derivations
from maatml.steps.verdicts.spends import spend_rules
from maatml.steps.workspace import Workspace


def clearance(
    workspace: Workspace, run: Run, report: Report | None, objections: Sequence[str], rival: Run | None = None
) -> GateDecision:
    """The gates, the guard on derived floors, and the run's spends and regressions.

    Evidence with `objections` fails. A `rival` is a baseline that the caller is comparing with afresh.
    """
    if run.tier != "production":
        objections = [f"run {run.run_id} is a smoke run", *objections]
    if objections or report is None:
        decision = judge(Condition("evidence", False, objection) for objection in objections)
        return GateDecision(**dict(decision), tier=run.tier, enforced=True)
    gates = workspace.plan.evaluation.gates
    leans_on_floors = any(gates[name].tier == "blocking" for name, _ in derivations(workspace))
    guard = derived_floor_rules(report) if leans_on_floors else ()
    further = [
        *guard,
        *spend_rules(workspace, run, report),
        *_regression_rules(workspace, run, report, rival),
    ]
    return judge_gates(workspace, report, *further)


def _regression_rules(
    workspace: Workspace, run: Run, report: Report, rival: Run | None
) -> Iterator[Condition]:
    """Leaving the baseline off the command does not undo a refusal against a run that has shipped."""
    assert report.subject is not None
    shipped = {release.run_id for release in recorded_releases(workspace.output).read()}
    last_against = {
        verdict.baseline: verdict.delta
        for verdict in recorded_verdicts(workspace.output).read()
        if verdict.delta
        and (verdict.candidate, verdict.benchmark_version) == (run.run_id, report.subject.rows)
    }
    for baseline, delta in last_against.items():
        if not delta.passed and baseline != (rival and rival.run_id):
            reason = f"it was refused against run {baseline}, and no later ship check against it has passed"
            yield Condition("regression", False, reason, "blocking" if baseline in shipped else "advisory")


def note_release(workspace: Workspace, run: Run, report: Report) -> None:
    release = Release(created=now(), run_id=run.run_id, threshold=report.threshold)
    recorded_releases(workspace.output).append(release)
