"""Judging a run's Report by today's gates."""

from collections.abc import Iterator

from maatml.judge.gates import gate_rules, pathology_rules
from maatml.judge.rules import Condition, Rule, judge
from maatml.plan.evaluation import Gate, slice_of
from maatml.records.decisions import GateDecision
from maatml.records.reports import Report, Subject
from maatml.steps.provenance import derivations
from maatml.steps.workspace import Workspace

NO_GATES = "gates"


def judge_gates(workspace: Workspace, report: Report, *further: Rule, enforced: bool = True) -> GateDecision:
    """The gates' Decision on a run's Report, with any `further` rules."""
    subject = report.subject
    assert subject is not None
    sources = derivations(workspace).values() if subject.tier == "production" else ()
    return GateDecision(
        **dict(judge([*rules_for(workspace, report), *further])),
        tier=subject.tier,
        enforced=enforced,
        population_mismatch=bool(other_benchmark(workspace, subject)),
        self_derived=any(subject.run_id in it.runs or subject.weights in it.weights for it in sources),
    )


def rules_for(workspace: Workspace, report: Report) -> Iterator[Rule]:
    subject = report.subject
    assert subject is not None
    gates = workspace.plan.gates_at(subject.tier)
    if subject.split == "blind":
        gates = {name: _on_blind(workspace, report, name, gate) for name, gate in gates.items()}
    is_rehearsal = subject.tier == "smoke"
    has_own_gates = is_rehearsal and workspace.plan.smoke.gates is not None
    rules = list(gate_rules(report, gates, {} if has_own_gates else derivations(workspace)))
    yield from rules
    yield from pathology_rules(report, "blocking" if is_rehearsal else "advisory")
    if not any(rule.tier == "blocking" for rule in rules):
        yield Condition(NO_GATES, None, "there is no blocking gate, and having none is not a pass")


def other_benchmark(workspace: Workspace, subject: Subject) -> str | None:
    """What is amiss, if the floors were derived on another benchmark than these test rows."""
    if subject.split != "test":
        return None
    stamps = [
        workspace.plan.evaluation.gates_benchmark,
        *(it.benchmark for it in derivations(workspace).values()),
    ]
    other = next((stamp for stamp in stamps if stamp and stamp != subject.rows), None)
    return other and f"the floors were derived on benchmark {other[:12]}, and this is {subject.rows[:12]}"


def _on_blind(workspace: Workspace, report: Report, name: str, gate: Gate) -> Gate:
    """Isolation keeps the benchmark's groups out of the blind rows, so a gate on one cannot block there."""
    selector, dataset = slice_of(name), workspace.plan.dataset
    isolated = {dataset.group_by, *(dataset.isolation.fields if dataset.isolation else ())}
    if selector is None or selector[0] not in isolated or ((part := report.part(selector)) and part.rows):
        return gate
    return gate.model_copy(update={"tier": "advisory"})
