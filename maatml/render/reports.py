"""The view of one Report."""

from collections.abc import Sequence

from maatml.judge.readings import gain
from maatml.records.comparisons import Baseline
from maatml.records.measurements import Measurement
from maatml.records.reports import Report
from maatml.render.blocks import ABSENT, Cell, Heading, Table, Text, View, Whisker, counted, number, span

SLICES_SHOWN = 20


def report_view(report: Report, slices_shown: int | None = SLICES_SHOWN) -> View:
    """What was measured. Judgement has a view of its own."""
    subject = report.subject
    about = f", run {subject.run_id} on {subject.split}" if subject else ""
    groups = f" in {counted(report.groups, 'group')} by {report.group_field}" if report.group_field else ""
    yield Heading(f"{report.name}{about}: {counted(report.rows, 'row')}{groups}")
    if report.positive_label is not None:
        yield Text(f"The positive label is '{report.positive_label}'.", "quiet")
    if report.threshold is not None:
        yield Text(f"The threshold is {report.threshold:.6g}.", "quiet")
    yield from (Text(f"Exploratory: {reason}.", "investigate") for reason in report.extras.exploratory)
    yield metrics_table(report)
    if report.baseline:
        yield from baseline_view(report, report.baseline)
    if len(report.layers) > 1:
        yield Text("Layers passed: " + ", ".join(f"{name} {count}" for name, count in report.layers.items()))
    for flag, rows in report.extras.flags.items():
        if rows:
            yield Text(f"{flag}: {counted(rows, 'row')}", "investigate")
    for pathology in report.pathologies:
        yield Text(": ".join(filter(None, [f"Pathology {pathology.name}", pathology.detail])), "investigate")
    for field in report.slices:
        yield from slices_view(report, field, slices_shown)
    yield from privacy_view(report)


def metrics_table(report: Report) -> Table:
    columns = ["metric", "value", "k/n", f"{report.method.confidence_level:.0%} interval"]
    rows: list[list[Cell]] = [[name, *_cells(report, report, name)] for name in report.metrics]
    if report.constant:
        columns.append("a constant scores")
        for name, row in zip(report.metrics, rows, strict=True):
            row.append(number(report.constant[name]) if name in report.constant else ABSENT)
    return Table(columns, rows)


def baseline_view(report: Report, baseline: Baseline) -> View:
    yield Text(f"Against {baseline.name}, row by row. A comparison rule reads {baseline.metric} by default.")
    rows: list[tuple[Cell, ...]] = [
        (
            name,
            *map(number, (baseline.metrics[name], report.metrics[name], difference.value)),
            Whisker(difference.value, difference.interval, [0.0]),
            *(ABSENT if flips is None else f"{flips:,}" for flips in (difference.better, difference.worse)),
        )
        for name, difference in baseline.differences.items()
    ]
    yield Table(("metric", "baseline", "candidate", "difference", "interval", "better", "worse"), rows)


def privacy_view(report: Report) -> View:
    privacy, disclosure = report.privacy, report.disclosure
    if audit := privacy.audit:
        sides = f"{counted(audit.members, 'training row')} against {audit.others:,} others"
        found = f"advantage {number(audit.advantage)} ({span(audit.interval)})"
        yield Text(f"Membership audit, {sides}: {found}. Its lower end is a {audit.level} risk.")
    if privacy.perturbation:
        yield Text("These are the clean values. `share` releases perturbed ones.", "quiet")
    if release := privacy.release:
        yield Text(f"Release gate: {'; '.join([release.status, *release.reasons])}. Nothing was shared.")
    if disclosure:
        yield Text(f"Shared with {disclosure.values} values. Withheld: {', '.join(disclosure.withheld)}.")
        if gate := disclosure.quality_gate:
            yield Text(f"Its owner's quality gate ({gate.schema_version}): {gate.status}.")


def slices_view(report: Report, field: str, limit: int | None = None) -> View:
    """One metric on each slice of a field, worst first."""
    metric = report.headline

    def rank(value: str) -> tuple[bool, float]:
        score = report.slices[field][value].metrics.get(metric)
        return score is None, gain(report.declared[metric], score or 0)

    values = sorted(report.slices[field], key=rank)
    parts = [(value, report.slices[field][value]) for value in values[:limit]]
    intervals = [interval for _, part in parts if (interval := part.intervals.get(metric))]
    marks = [
        *(it.lower for it in intervals),
        *(it.upper for it in intervals),
        *(it.metrics.get(metric) for _, it in parts),
    ]
    axis = [pick((mark for mark in marks if mark is not None), default=0.0) for pick in (min, max)]
    rows = [(value, f"{part.rows:,}", *_cells(report, part, metric, axis)) for value, part in parts]
    yield Table((field, "rows", metric, "k/n", "interval"), rows)
    if len(values) > len(rows):
        yield Text(f"These are the worst of {len(values):,} slices. The Report has them all.", "quiet")


def _cells(
    report: Report, part: Measurement, metric: str, axis: Sequence[float] = ()
) -> tuple[Cell, Cell, Cell]:
    """The value, its count and its interval. That of the whole is drawn against the limits that judged it."""
    if part.suppressed:
        return "suppressed", ABSENT, ABSENT
    value, interval = part.metrics.get(metric), part.intervals.get(metric)
    rulings = report.gates.rules if report.gates and part is report else ()
    limits = [
        it.threshold
        for it in rulings
        if it.threshold is not None and it.name in (metric, f"metric.{metric}.{it.bound}")
    ]
    if not axis:
        axis = (0.0, 1.0) if value is not None and 0 <= value <= 1 else (0.0,)
    return number(value), str(part.counts.get(metric, ABSENT)), Whisker(value, interval, limits, axis)
