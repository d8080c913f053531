"""Views of what the rule engine concluded."""

from maatml.records.decisions import Decision, GateDecision, Ruling
from maatml.records.verdicts import Change, Verdict
from maatml.render.blocks import ABSENT, Banner, Cell, Heading, Table, Text, View, Whisker, number

_SIGNS = {"min": ">=", "max": "<="}
_IDS_SHOWN = 5


def rulings_view(decision: Decision, noun: str = "rule") -> View:
    """A row for each limit, then a line for each condition that `status_view` does not give as a reason."""
    if limits := [ruling for ruling in decision.rules if ruling.bound]:
        yield Table((noun, "value", "k/n", "interval", "limit", "verdict"), [*map(_row, limits)])
    for ruling in decision.rules:
        is_routine = ruling.name.startswith("pathology:") and (
            ruling.status == "pass" or "no_pathology" in decision.failed
        )
        if not (ruling.bound or is_routine or ruling.reason in decision.reasons):
            verdict = _verdict(ruling)
            tone = "quiet" if ruling.status == "pass" else verdict.tone
            yield Text(f"{verdict.text}: {ruling.reason}", tone)


def status_view(decision: Decision) -> View:
    """The status, and why it is not pass."""
    labels = []
    if isinstance(decision, GateDecision):
        marks = {"smoke tier": decision.tier == "smoke", "self_derived": decision.self_derived}
        marks["population_mismatch"] = decision.population_mismatch
        labels = [label for label, applies in marks.items() if applies]
    answer = decision.status.upper() + (f" ({', '.join(labels)})" if labels else "")
    yield Banner(answer, decision.status, decision.reasons)


def decision_view(decision: Decision, title: str = "Gates", noun: str = "gate") -> View:
    yield Heading(title)
    yield from rulings_view(decision, noun)
    yield from status_view(decision)


def verdict_view(verdict: Verdict) -> View:
    yield from verdict_parts_view(verdict)
    yield verdict_banner(verdict)


def verdict_banner(verdict: Verdict) -> Banner:
    details = (*verdict.reasons, *verdict.notes)
    return Banner("SHIP", "pass", details) if verdict.ship else Banner("DO NOT SHIP", "fail", details)


def verdict_parts_view(verdict: Verdict) -> View:
    title = f"Absolute: run {verdict.candidate} against its gates"
    yield from _titled(title, rulings_view(verdict.absolute, "gate"))
    if verdict.delta:
        yield Heading(f"Delta: against run {verdict.baseline}")
        columns = ("gate", "baseline", "candidate", "difference", "interval", "better", "worse", "verdict")
        pairs = list(zip(verdict.delta.changes, verdict.delta.rules, strict=False))
        yield Table(columns, [_change_row(change, ruling) for change, ruling in pairs])
        for change, _ in pairs:
            for side, ids in (("worse", change.worse_ids), ("better", change.better_ids)):
                if ids:
                    rest = ", ..." if len(ids) > _IDS_SHOWN else ""
                    yield Text(f"{change.label} is {side} on {', '.join(ids[:_IDS_SHOWN])}{rest}", "quiet")
        if any(change.better_ids or change.worse_ids for change, _ in pairs):
            yield Text("The rows with these ids are in output/prepared/test.jsonl.", "quiet")
    if verdict.baseline or verdict.population.advisory_failed:
        yield from _titled("Population", rulings_view(verdict.population))


def _titled(title: str, view: View) -> View:
    blocks = list(view)
    return [Heading(title), *blocks] if blocks else []


def _row(ruling: Ruling) -> tuple[Cell, ...]:
    assert ruling.bound is not None
    limit = f"{_SIGNS[ruling.bound]} {ruling.threshold:g}" + (f" ({ruling.origin})" if ruling.origin else "")
    count = str(ruling.count or ABSENT)
    drawn = Whisker(ruling.observed, ruling.interval, [ruling.threshold or 0.0], tone=ruling.status)
    return ruling.name, number(ruling.observed), count, drawn, limit, _verdict(ruling)


def _change_row(change: Change, ruling: Ruling) -> tuple[Cell, ...]:
    values = map(number, (change.baseline, change.candidate, change.difference))
    flips = (ABSENT if rows is None else f"{rows:,}" for rows in (change.better, change.worse))
    drawn = Whisker(change.difference, change.interval, [0.0], tone=ruling.status)
    return change.label, *values, drawn, *flips, _verdict(ruling)


def _verdict(ruling: Ruling) -> Text:
    if ruling.tier == "advisory":
        return Text(f"{ruling.status} (advisory)", "quiet" if ruling.status == "pass" else "investigate")
    return Text(ruling.status, ruling.status)
