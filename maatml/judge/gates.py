"""A run's gates, its pathologies and the guard on derived floors, as Rules."""

from collections.abc import Iterator, Mapping

from maatml.judge.floors import Derivations
from maatml.judge.readings import end_facing, gain, guarding_bound, read_metric
from maatml.judge.rules import Condition, Limit, Rule
from maatml.measure.pathologies import BUILT_IN
from maatml.plan.evaluation import Gate, Tier, metric_of, slice_of
from maatml.records.reports import Report
from maatml.stats.catalogue import METRICS, TaskType

# Accuracy is a poor test of skill on rare positives, so a binary model may show its by ranking instead.
_SKILL: dict[TaskType, tuple[str, ...]] = {"binary": ("accuracy", "auroc")}


def gate_rules(report: Report, gates: Mapping[str, Gate], derivations: Derivations) -> Iterator[Rule]:
    for name, gate in gates.items():
        reading = read_metric(report, metric_of(name, gate), slice_of(name))
        for bound, threshold in gate.limits.items():
            source = derivations.get((name, bound))
            shown = {"origin": "derived", "derived_from": source.runs} if source else {"origin": "typed"}
            yield Limit(
                name, reading.value, bound, threshold, reading.doubt, gate.tier, shown=reading.shown | shown
            )


def pathology_rules(report: Report, tier: Tier) -> Iterator[Rule]:
    """Blocking, each known pathology is a rule whether or not it shows. Advisory, only those that do."""
    found = {pathology.name: pathology.detail for pathology in report.pathologies}
    for name in dict.fromkeys([*(BUILT_IN if tier == "blocking" else ()), *found]):
        reason = ": ".join(filter(None, [f"the model shows {name}", found.get(name)]))
        yield Condition(f"pathology:{name}", name not in found, reason if name in found else "not seen", tier)


def derived_floor_rules(report: Report) -> Iterator[Rule]:
    """Any model passes floors derived from it or its like, so under those it must also be seen to work."""
    names = ", ".join(pathology.name for pathology in report.pathologies)
    shown = f"the floors are derived, and the model shows {names}"
    yield Condition("no_pathology", not names, shown if names else "the model shows no pathology")
    if report.constant:
        skills = _SKILL.get(report.task, [METRICS[report.task][0].name])
        trials = [_against_constant(report, name) for name in skills]
        yield next((trial for trial in trials if trial.holds), trials[0])


def _against_constant(report: Report, name: str) -> Condition:
    metric, interval, constant = report.declared[name], report.intervals.get(name), report.constant.get(name)
    if interval is None or constant is None:
        reason = f"too few rows or groups to show that {name} beats a constant predictor"
        return Condition("beats_constant", None, reason)
    end = end_facing(interval, guarding_bound(metric))
    beats = gain(metric, end - constant) > 0
    verb = "beats" if beats else "does not beat"
    reason = f"the bound on {name}, {end:.4g}, {verb} a constant predictor's {constant:.4g}"
    return Condition("beats_constant", beats, reason)
