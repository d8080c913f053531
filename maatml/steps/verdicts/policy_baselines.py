"""What a model folder's `quality_gate` asks of `ship-check` when there is a baseline."""

from maatml.measure.pairing import Pair
from maatml.plan.evaluation import Tier, metric_of, slice_gate_name
from maatml.plan.schema import Plan
from maatml.records.reports import Report
from maatml.steps.assessment import stored_outcomes
from maatml.steps.verdicts.gating import judge_gates
from maatml.steps.workspace import Workspace


def beside_baseline(workspace: Workspace, report: Report, earlier: Report, keep: bool) -> Report:
    """The candidate's Report with the baseline in it, where the policy has a rule on one.

    Kept as the run's evidence, it lets `export` judge those rules too. No model is its own baseline.
    """
    policy = workspace.plan.quality_gate
    if not (policy and (policy.baseline or policy.comparison) and report.subject and earlier.subject):
        return report
    named = {mention.metric for mention in policy.mentions()} | {report.headline}
    pair = Pair(*(stored_outcomes(workspace, side, named) for side in (report, earlier)))
    baseline = None
    if pair.candidate.ids == pair.baseline.ids and report.subject.weights != earlier.subject.weights:
        baseline = pair.baseline_of(report, f"run {earlier.subject.run_id}")
        baseline = baseline.model_copy(update={"source": earlier.checksum})
    if baseline == report.baseline:
        return report
    report = report.model_copy(update={"baseline": baseline})
    report = report.model_copy(update={"gates": judge_gates(workspace, report)})
    if keep:
        workspace.evaluations.keep(report)
    return report


def compared_gates(plan: Plan) -> dict[tuple[str, str], Tier]:
    """What must not regress, by gate and metric: with the policy's limits, unless it has its own rule."""
    compared = {(name, metric_of(name, gate)): gate.tier for name, gate in plan.evaluation.gates.items()}
    if (policy := plan.quality_gate) and not (policy.baseline or policy.comparison):
        for metric in policy.metric:
            compared[metric, metric] = "blocking"
        for critical in policy.slices.critical.values():
            compared[slice_gate_name(*critical.selector), critical.metric] = "blocking"
    return compared
