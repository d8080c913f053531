"""Whether a run is cleared for release, worked out afresh from its evidence and today's rules."""

from collections.abc import Sequence

from maatml.judge.gates import derived_floor_rules
from maatml.judge.rules import Condition, judge
from maatml.records.base import now
from maatml.records.decisions import GateDecision
from maatml.records.reports import Report
from maatml.records.runs import Run
from maatml.records.verdicts import Release, recorded_releases
from maatml.steps.verdicts.gating import judge_gates
from maatml.steps.verdicts.provenance import derivations
from maatml.steps.verdicts.spends import spend_rules
from maatml.steps.workspace import Workspace


def clearance(
    workspace: Workspace, run: Run, report: Report | None, objections: Sequence[str]
) -> GateDecision:
    """The gates, the guard on derived floors and the run's spends. Evidence with `objections` fails."""
    if run.tier != "production":
        objections = [f"run {run.run_id} is a smoke run", *objections]
    if objections or report is None:
        decision = judge(Condition("evidence", False, objection) for objection in objections)
        return GateDecision(**dict(decision), tier=run.tier, enforced=True)
    gates = workspace.plan.evaluation.gates
    leans_on_floors = any(gates[name].tier == "blocking" for name, _ in derivations(workspace))
    guard = derived_floor_rules(report) if leans_on_floors else ()
    return judge_gates(workspace, report, *guard, *spend_rules(workspace, run, report))


def note_release(workspace: Workspace, run: Run, report: Report) -> None:
    release = Release(created=now(), run_id=run.run_id, threshold=report.threshold)
    recorded_releases(workspace.output).append(release)
