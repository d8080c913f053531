"""The review packet: a whole cohort, with links to its traces and none of their text."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from maatml.records.cohort_results import Packet, Side
from maatml.records.cohorts import Member, Place
from maatml.records.measurements import Interval
from maatml.render import cohorts
from maatml.render.blocks import (
    ABSENT,
    Banner,
    Cell,
    Heading,
    Link,
    Table,
    Text,
    View,
    Whisker,
    counted,
    number,
    span,
)

Locate = Callable[[Path], str]
"""The path to a file from the packet."""

_ID_WIDTH = 32


def packet_view(packet: Packet, locate: Locate) -> View:
    cohort = packet.cohort
    advice = [need.advice for need in cohort.needs]
    yield Banner("READY", "pass") if cohort.ready else Banner("NOT READY", "investigate", advice)
    yield Text(cohorts.selection_line(cohort))
    yield from cohorts.excluded_view(cohort.excluded)
    yield from cohorts.stability_view(cohort)

    yield Heading("Results")
    yield from _results(packet)
    yield Heading("Coverage")
    yield from _coverage(packet)
    yield from _reasons(packet.sides)
    yield from _runs(packet, locate)
    yield Heading("Files")
    yield Table(("file",), [(Link(file.name, locate(file)),) for file in packet.files])


def _results(packet: Packet) -> View:
    rows: list[Sequence[Cell]] = []
    for side in packet.sides:
        scored = f"{sum(it.score is not None for it in side.members):,} of {len(side.members):,}"
        if (bounds := side.estimates.get("mean_score")) is None:
            rows.append((side.name, scored, Text("not every run is scored", "investigate"), ABSENT))
            continue
        interval = None
        if bounds.lower is not None and bounds.upper is not None:
            interval = Interval(lower=bounds.lower, upper=bounds.upper, method="", groups=0)
        rows.append(
            (side.name, scored, number(bounds.estimate), Whisker(bounds.estimate, interval, axis=(0, 1)))
        )
    yield Table(("", "runs scored", "weighted mean score", "95% interval"), rows)
    if len(packet.sides) == 2:
        gains = [_gain(results) for results in zip(*(side.members for side in packet.sides), strict=True)]
        flips = f"The candidate is better on {counted(sum(it > 0 for it in gains), 'run')}"
        flips += f" and worse on {sum(it < 0 for it in gains):,}."
        if packet.difference:
            before, after = (side.estimates["mean_score"].estimate for side in packet.sides)
            difference = f"{cohorts.change(after - before)} ({span(packet.difference)})"
            flips += f" The paired difference is {difference}."
        yield Text(flips)


def _coverage(packet: Packet) -> View:
    yield Text("The last columns are weighted mean scores. A small stratum's is only a hint.", "quiet")
    rows = []
    for stratum in packet.cohort.strata:
        means = (side.by_stratum.get(stratum.name) for side in packet.sides)
        rows.append((*cohorts.stratum_row(stratum), *(ABSENT if it is None else f"{it:.2f}" for it in means)))
    yield Table((*cohorts.STRATUM_COLUMNS, *(side.name for side in packet.sides)), rows)


def _reasons(sides: Sequence[Side]) -> View:
    counts = [Counter(reason for member in side.members for reason in member.reasons) for side in sides]
    if ranked := sum(counts, Counter()).most_common():
        yield Heading("The scorer's reasons")
        rows = [(reason, *(f"{its[reason]:,}" for its in counts)) for reason, _ in ranked]
        yield Table(("reason", *(f"{side.name} runs" for side in sides)), rows)


def _runs(packet: Packet, locate: Locate) -> View:
    yield Heading(f"All {counted(len(packet.cohort.selection), 'run')}")
    yield Text(
        "Regressions come first, then low scores. Each score links to the scorer's own words.", "quiet"
    )
    by_run = zip(*(side.members for side in packet.sides), strict=True)
    has_long_ids = any(len(run.id) > _ID_WIDTH for run in packet.cohort.selection)
    rows = []
    for results in sorted(by_run, key=lambda its: (min(_gain(its), 0), its[-1].score or 0)):
        run, trace = results[0], packet.traces.get(results[0].id)
        manner = f"{run.mode}, {run.recovery}, {counted(run.turns, 'turn')}"
        did = "; ".join(filter(None, [manner, ", ".join(run.tools)]))
        rows.append(
            (
                Text(_shortened(run.id), "fail" if _gain(results) < 0 else "plain"),
                *(_score(side, it, locate) for side, it in zip(packet.sides, results, strict=True)),
                did,
                ", ".join(packet.tags.get(run.id, ())) or ABSENT,
                str(run.split),
                number(run.weight),
                Link(_position(trace), locate(trace.file)) if trace else Text("not on disk", "quiet"),
                *[run.id] * has_long_ids,
            )
        )
    sides = (side.name for side in packet.sides)
    yield Table(
        ("run", *sides, "behaviour", "tags", "split", "weight", "trace", *["full id"] * has_long_ids), rows
    )


def _shortened(name: str) -> str:
    """A long id in the first column would push the scores off the page."""
    half = _ID_WIDTH // 2
    return name if len(name) <= _ID_WIDTH else f"{name[:half]}…{name[1 - half :]}"


def _score(side: Side, member: Member, locate: Locate) -> Cell:
    if member.score is None:
        return Text("missing", "investigate")
    text = number(member.score) + (f" ({', '.join(member.reasons)})" if member.reasons else "")
    if (place := side.places.get(member.id)) is None:
        return text
    within = " ".join(filter(None, [f"line {place.line}" if place.line else "", place.pointer]))
    return Link(f"{text} at {within}", locate(place.file))


def _gain(results: Sequence[Member]) -> float:
    before, after = results[0].score, results[-1].score
    return 0 if before is None or after is None else after - before


def _position(place: Place) -> str:
    return " ".join(filter(None, [str(Place(Path(place.file.name), place.line)), place.pointer]))
