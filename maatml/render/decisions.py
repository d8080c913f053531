"""Views of what the rule engine concluded."""

from maatml.records.decisions import Decision, GateDecision, Ruling
from maatml.records.verdicts import Change, Verdict
from maatml.render.blocks import ABSENT, Heading, Table, Text, View, number, span

_SIGNS = {"min": ">=", "max": "<="}
_IDS_SHOWN = 5


def rulings_view(decision: Decision, noun: str = "rule") -> View:
    """A row for each limit, then a line for each condition."""
    if limits := [ruling for ruling in decision.rules if ruling.bound]:
        yield Table(
            (noun, "value", "k/n", "interval", "limit", "verdict"), [_row(ruling) for ruling in limits]
        )
    for ruling in decision.rules:
        if not ruling.bound and (ruling.status != "pass" or not ruling.name.startswith("pathology:")):
            verdict = _verdict(ruling)
            yield Text(
                f"{verdict.text}: {ruling.reason}", "quiet" if ruling.status == "pass" else verdict.tone
            )


def status_view(decision: Decision) -> View:
    """The status, with the reasons that the table does not already give in words."""
    labels = []
    if isinstance(decision, GateDecision):
        marks = {"smoke tier": decision.tier == "smoke", "self_derived": decision.self_derived}
        marks["population_mismatch"] = decision.population_mismatch
        labels = [label for label, applies in marks.items() if applies]
    yield Text(decision.status.upper() + (f" ({', '.join(labels)})" if labels else ""), decision.status)
    told = {ruling.reason for ruling in decision.rules if not ruling.bound}
    yield from (Text(f"- {reason}") for reason in decision.reasons if reason not in told)


def decision_view(decision: Decision, title: str = "Gates", noun: str = "gate") -> View:
    yield Heading(title)
    yield from rulings_view(decision, noun)
    yield from status_view(decision)


def verdict_view(verdict: Verdict) -> View:
    yield Heading(f"Absolute: run {verdict.candidate} against its gates")
    yield from rulings_view(verdict.absolute, "gate")
    if verdict.delta:
        yield Heading(f"Delta: against run {verdict.baseline}")
        columns = ("gate", "baseline", "candidate", "difference", "interval", "better", "worse", "verdict")
        pairs = list(zip(verdict.delta.changes, verdict.delta.rules, strict=False))
        yield Table(columns, [_change_row(change, ruling) for change, ruling in pairs])
        for change, _ in pairs:
            for side, ids in (("worse", change.worse_ids), ("better", change.better_ids)):
                if ids:
                    rest = ", ..." if len(ids) > _IDS_SHOWN else ""
                    yield Text(f"{change.gate} is {side} on {', '.join(ids[:_IDS_SHOWN])}{rest}", "quiet")
    if verdict.baseline or verdict.population.advisory_failed:
        yield Heading("Population")
        yield from rulings_view(verdict.population)
    yield Heading("Verdict")
    yield from map(Text, verdict.notes)
    yield Text("SHIP", "pass") if verdict.ship else Text("DO NOT SHIP", "fail")
    yield from (Text(f"- {reason}") for reason in verdict.reasons)


def _row(ruling: Ruling) -> tuple[str | Text, ...]:
    assert ruling.bound is not None
    limit = f"{_SIGNS[ruling.bound]} {ruling.threshold:g}" + (f" ({ruling.origin})" if ruling.origin else "")
    count = str(ruling.count or ABSENT)
    return ruling.name, number(ruling.observed), count, span(ruling.interval), limit, _verdict(ruling)


def _change_row(change: Change, ruling: Ruling) -> tuple[str | Text, ...]:
    values = map(number, (change.baseline, change.candidate, change.difference))
    flips = (ABSENT if rows is None else f"{rows:,}" for rows in (change.better, change.worse))
    return change.gate, *values, span(change.interval), *flips, _verdict(ruling)


def _verdict(ruling: Ruling) -> Text:
    if ruling.tier == "advisory":
        return Text(f"{ruling.status} (advisory)", "quiet" if ruling.status == "pass" else "investigate")
    return Text(ruling.status, ruling.status)
