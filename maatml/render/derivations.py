"""Views of derived floors and operating points."""

from collections.abc import Mapping

from maatml.records.derivations import Floor, Point, Sweep
from maatml.records.results import Derivation, OperatingPoint
from maatml.render.blocks import ABSENT, Code, Heading, Table, Text, View, counted, number, span
from maatml.render.decisions import decision_view


def derivation_view(derivation: Derivation) -> View:
    if derivation.floors:
        yield floors_table(derivation.floors)
    for name, reason in derivation.refused.items():
        yield Text(f"{name} gets no floor: {reason}.", "investigate")
    for name, reason in derivation.kept.items():
        yield Text(f"{name} stays as it is: {reason}.", "investigate")
    if derivation.floors.keys() - derivation.kept.keys():
        yield from _written_view(derivation.written, derivation.diff)


def operating_point_view(point: OperatingPoint) -> View:
    yield from sweep_view(point)
    if point.chosen:
        yield from _written_view(point.written, point.diff)
    if point.confirmation:
        yield from decision_view(point.confirmation, "Confirmation on test", "rule")


def _written_view(written: bool, diff: str) -> View:
    if diff:
        yield Code(diff)
    else:
        yield Text(
            "model.yml already says this." if written else "--write puts this into model.yml.", "quiet"
        )


def floors_table(floors: Mapping[str, Floor]) -> Table:
    rows = [
        (
            name,
            f"{floor.bound} {floor.limit:g}",
            number(floor.observed),
            str(floor.count or ABSENT),
            span(floor.interval),
            floor.interval.method
            + (f", {floor.interval.groups:,} groups by {floor.cluster_by}" if floor.cluster_by else ""),
        )
        for name, floor in floors.items()
    ]
    return Table(("gate", "limit", "observed", "k/n", "95% interval", "method"), rows)


def sweep_view(sweep: Sweep) -> View:
    budget = " and ".join(
        f"{sweep.budget_metric} at {'least' if it == 'min' else 'most'} {limit:g}"
        for it, limit in sweep.budget.items()
    )
    yield Heading(
        f"Best {sweep.objective}{budget and ' with '}{budget}, of {counted(sweep.cuts, 'cut')} on val"
    )
    if sweep.best is None:
        values = [
            value
            for point in sweep.points
            if (value := point.metrics[sweep.budget_metric or sweep.objective]) is not None
        ]
        reach = f" It ranges from {number(min(values))} to {number(max(values))}." if values else ""
        yield Text(f"No cut meets the budget.{reach}", "investigate")
        return
    names = list(sweep.best.metrics)
    rows = [_point_row("by its estimate", sweep.best, sweep)]
    if sweep.confident:
        rows.append(_point_row("by its bound", sweep.confident, sweep))
    yield Table(("within budget", sweep.threshold_key, *names, f"interval on {names[-1]}", ""), rows)
    if sweep.budget and sweep.confident is None:
        yield Text(
            "At no cut does the bound meet the budget: val is too small to be sure of it.", "investigate"
        )


def _point_row(label: str, point: Point, sweep: Sweep) -> tuple[str | Text, ...]:
    values = (
        number(value) + (f" ({point.counts[name]})" if name in point.counts else "")
        for name, value in point.metrics.items()
    )
    return (
        label,
        f"{point.threshold:.6g}",
        *values,
        span(point.interval),
        Text("chosen" * (point == sweep.chosen), "pass"),
    )
