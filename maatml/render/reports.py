"""The view of one Report."""

from maatml.records.comparisons import Baseline
from maatml.records.measurements import Measurement
from maatml.records.reports import Report
from maatml.render.blocks import ABSENT, Heading, Table, Text, View, counted, number, span

SLICES_SHOWN = 20


def report_view(report: Report) -> View:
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
        yield from slices_view(report, field, SLICES_SHOWN)
    yield from privacy_view(report)


def metrics_table(report: Report) -> Table:
    columns = ["metric", "value", "k/n", f"{report.method.confidence_level:.0%} interval"]
    rows = [[name, *measured_cells(report, name)] for name in report.metrics]
    if report.constant:
        columns.append("a constant scores")
        for row in rows:
            row.append(number(report.constant[row[0]]) if row[0] in report.constant else ABSENT)
    return Table(columns, rows)


def baseline_view(report: Report, baseline: Baseline) -> View:
    yield Text(f"Against {baseline.name}, row by row. A comparison rule reads {baseline.metric} by default.")
    rows = [
        (
            name,
            *map(number, (baseline.metrics[name], report.metrics[name], difference.value)),
            span(difference.interval),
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
    sign = 1 if report.declared[metric].direction == "higher" else -1

    def rank(value: str) -> tuple[bool, float]:
        score = report.slices[field][value].metrics.get(metric)
        return score is None, sign * (score or 0)

    values = sorted(report.slices[field], key=rank)
    parts = [(value, report.slices[field][value]) for value in values[:limit]]
    rows = [(value, f"{part.rows:,}", *measured_cells(part, metric)) for value, part in parts]
    yield Table((field, "rows", metric, "k/n", "interval"), rows)
    if len(values) > len(rows):
        yield Text(f"These are the worst of {len(values):,} slices. The Report has them all.", "quiet")


def measured_cells(part: Measurement, metric: str) -> tuple[str, str, str]:
    """The value, its count and its interval."""
    if part.suppressed:
        return "suppressed", ABSENT, ABSENT
    return (
        number(part.metrics.get(metric)),
        str(part.counts.get(metric, ABSENT)),
        span(part.intervals.get(metric)),
    )
