"""Judging a run's Report by today's gates."""

from collections.abc import Iterator
from dataclasses import replace

from maatml.judge.gates import gate_rules, pathology_rules
from maatml.judge.policies import policy_rules
from maatml.judge.rules import Condition, Rule, judge
from maatml.plan.evaluation import Gate, slice_of
from maatml.plan.policy import QualityPolicy
from maatml.records.decisions import GateDecision
from maatml.records.reports import Report, Subject
from maatml.steps.verdicts.provenance import derivations
from maatml.steps.workspace import Workspace

NO_GATES = "gates"

_OF_TEST_ALONE = ("baseline.", "comparison.", "privacy.")


def judge_gates(workspace: Workspace, report: Report, *further: Rule, enforced: bool = True) -> GateDecision:
    """The gates' Decision on a run's Report, with any `further` rules."""
    subject = report.subject
    assert subject is not None
    sources = derivations(workspace).values() if subject.tier == "production" else ()
    policy = workspace.plan.policy_at(subject.tier)
    return GateDecision(
        **dict(judge([*rules_for(workspace, report), *further])),
        tier=subject.tier,
        enforced=enforced,
        population_mismatch=bool(other_benchmark(workspace, subject)),
        self_derived=any(subject.run_id in it.runs or subject.weights in it.weights for it in sources),
        policy=policy.recorded() if policy else None,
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
    if policy := workspace.plan.policy_at(subject.tier):
        rules += _policy_rules(workspace, report, policy)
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


def _policy_rules(workspace: Workspace, report: Report, policy: QualityPolicy) -> Iterator[Rule]:
    """On another population than test, a rule whose evidence cannot exist there is advisory."""
    split = report.subject.split if report.subject else None
    excused = () if split == "test" else _OF_TEST_ALONE
    critical = policy.slices.critical.items() if split == "blind" else ()
    absent = [f"slice.{alias}" for alias, it in critical if _is_kept_out(workspace, report, it.selector)]
    for rule in policy_rules(policy, report):
        is_excused = rule.name.startswith(excused) or rule.name.rpartition(".")[0] in absent
        yield replace(rule, tier="advisory") if is_excused else rule


def _on_blind(workspace: Workspace, report: Report, name: str, gate: Gate) -> Gate:
    is_absent = (selector := slice_of(name)) and _is_kept_out(workspace, report, selector)
    return gate.model_copy(update={"tier": "advisory"}) if is_absent else gate


def _is_kept_out(workspace: Workspace, blind: Report, selector: tuple[str, str]) -> bool:
    """Isolation keeps the benchmark's groups out of the blind rows, so a rule on one cannot block there."""
    dataset, part = workspace.plan.dataset, blind.part(selector)
    isolated = {dataset.group_by, *(dataset.isolation.fields if dataset.isolation else ())}
    return selector[0] in isolated and not (part and part.rows)
