"""What no single section can check: that the metrics and slices a plan names exist, and suit their limits."""

from collections.abc import Iterator, Mapping

from maatml.cells import as_text
from maatml.errors import Problem, suggest
from maatml.plan.evaluation import THRESHOLD, Gate, metric_of, slice_of
from maatml.plan.policy import Mention
from maatml.plan.policy_files import mention_problems, policy_problems
from maatml.plan.schema import Plan
from maatml.plan.tree import Key, Node
from maatml.registry import Metric, OutputKind


def metric_problems(plan: Plan, metrics: Mapping[str, Metric], tree: Node) -> Iterator[Problem]:
    """Check every mention of a metric against those that will be measured."""
    point = plan.evaluation.operating_point
    mentions = {
        ("training", "select_by"): plan.training.select_by,
        ("smoke", "select_by"): plan.smoke.training.select_by if tree.get("smoke", "select_by") else None,
        ("evaluation", "operating_point", "objective"): point.objective,
        ("evaluation", "operating_point", "budget", "metric"): point.budget and point.budget.metric,
    }
    yield from mention_problems([Mention(key, name) for key, name in mentions.items() if name], metrics, tree)
    if plan.quality_gate:
        fields = [piece.field for piece in plan.evaluation.slices]
        yield from policy_problems(plan.quality_gate, metrics, fields, tree)
    for section, gates in (("evaluation", plan.evaluation.gates), ("smoke", plan.smoke.gates or {})):
        for name, gate in gates.items():
            yield from _slice_problems(plan, name, gate, tree.nearest((section, "gates", name)))
            yield from _gate_problems(gate, metrics, (section, "gates", name), tree)


def threshold_problems(plan: Plan, kind: OutputKind, tree: Node) -> Iterator[Problem]:
    threshold = plan.evaluation.score_threshold
    origin = tree.nearest(("evaluation", THRESHOLD)).origin
    if threshold is not None and kind == "regression":
        yield origin.problem("a regressor has no threshold", "Delete it.")
    elif threshold is not None and kind == "classification" and not 0 <= threshold <= 1:
        yield origin.problem("a classifier's threshold is a probability, from 0 to 1")


def _gate_problems(gate: Gate, metrics: Mapping[str, Metric], key: Key, tree: Node) -> Iterator[Problem]:
    name, node = metric_of(key[-1], gate), tree.nearest(key)
    if name in metrics and metrics[name].direction == "lower" and isinstance(node.value, str):
        message = f"a bare number is a minimum, but lower is better for {name}"
        yield node.origin.problem(message, f"Write {{max: {node.value}}}.")
    else:
        yield from mention_problems([Mention(key, name, tuple(gate.limits.values()))], metrics, tree)


def _slice_problems(plan: Plan, name: str, gate: Gate, node: Node) -> Iterator[Problem]:
    if (selector := slice_of(name)) is None:
        if gate.metric:
            yield node.origin.problem("only a slice gate takes `metric`", "Name the gate after its metric.")
        return
    field, value = selector
    declared = {
        piece.field: [as_text(item) or "" for item in piece.values] for piece in plan.evaluation.slices
    }
    if not (field and value):
        yield node.origin.problem("a slice gate is named slice:<field>=<value>")
    elif field not in declared:
        fix = f"Add '{field}' to evaluation.slices. {suggest(field, declared) if declared else ''}".strip()
        yield node.origin.problem(f"the gate reads the slice field '{field}', which is not declared", fix)
    elif declared[field] and value not in declared[field]:
        message = f"'{value}' is not among the declared values of the slice '{field}'"
        yield node.origin.problem(message, suggest(value, declared[field]))
