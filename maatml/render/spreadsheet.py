"""The records as one CSV: a row for each number, rule, spend and verdict."""

import csv
import io
from collections.abc import Iterator
from typing import Any

from maatml.records.decisions import Decision
from maatml.records.dossier import Dossier
from maatml.records.measurements import Count, Interval
from maatml.records.reports import Report
from maatml.records.verdicts import Verdict

COLUMNS = (
    "kind", "run", "when", "record", "split", "slice", "name", "value", "k", "n", "lower", "upper",
    "min", "max", "tier", "origin", "status", "detail",
)  # fmt: skip

Line = dict[str, Any]


def as_csv(dossier: Dossier) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\r\n")
    writer.writeheader()
    writer.writerows({column: _inert(cell) for column, cell in line.items()} for line in _lines(dossier))
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    is_formula = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r")
    )
    return f"'{cell}" if is_formula else cell


def _lines(dossier: Dossier) -> Iterator[Line]:
    for file in dossier.files:
        run = file.run
        about: Line = {"run": run.run_id, "when": run.started, "tier": run.tier}
        yield about | {
            "kind": "run",
            "name": run.name,
            "status": run.status,
            "detail": " ".join(run.overrides),
        }
        for name, report in file.reports.items():
            about = {
                "run": run.run_id,
                "when": report.created,
                "record": name,
                "split": report.subject and report.subject.split,
            }
            yield from (about | line for line in _report_lines(report))
        for entry in file.lock.attribution if file.lock else ():
            terms = f"{entry.licence}; commercial use: {entry.commercial_use}; {entry.sign_off}"
            yield {
                "kind": "licence",
                "run": run.run_id,
                "name": entry.source,
                "n": entry.rows,
                "detail": terms,
            }
    for study in dossier.studies:
        for name, spread in study.metrics.items():
            numbers = {"value": spread.mean, "n": len(spread.values), "min": spread.min, "max": spread.max}
            yield {
                "kind": "seeds",
                "record": study.study_id,
                "name": name,
                "detail": f"sd {spread.sd}",
                **numbers,
            }
    for look in dossier.looks:
        about = {"kind": look.kind, "run": look.run_id, "when": look.at, "record": look.report}
        yield about | {"name": look.population, "status": look.status, "detail": "forced" * look.forced}
    for verdict in dossier.verdicts:
        about = {
            "kind": "ship-check",
            "run": verdict.candidate,
            "when": verdict.created,
            "name": verdict.baseline,
        }
        yield about | {
            "status": "SHIP" if verdict.ship else "DO NOT SHIP",
            "detail": "; ".join(verdict.reasons),
        }
        yield from (about | line for line in _verdict_lines(verdict))


def _verdict_lines(verdict: Verdict) -> Iterator[Line]:
    for part in filter(None, (verdict.absolute, verdict.delta, verdict.population)):
        yield from (line | {"kind": "ship-check rule"} for line in _ruling_lines(part))
    for change in verdict.delta.changes if verdict.delta else ():
        flips = "" if change.better is None else f"{change.better} rows better, {change.worse} worse"
        line = {"kind": "difference", "name": change.label, "value": change.difference, "detail": flips}
        yield line | _support(None, change.interval)


def _report_lines(report: Report) -> Iterator[Line]:
    slices = {
        f"{field}={value}": part for field, parts in report.slices.items() for value, part in parts.items()
    }
    for label, part in ({"": report} | slices).items():
        about = {"kind": "metric", "slice": label, "detail": "; ".join(report.caveats)}
        if part.suppressed:
            yield about | {"n": part.rows, "status": "suppressed"}
        for name, value in part.metrics.items():
            support = _support(part.counts.get(name), part.intervals.get(name))
            yield about | {"name": name, "value": value} | support
    yield from ({"kind": "constant", "name": name, "value": it} for name, it in report.constant.items())
    yield from (
        {"kind": "flag", "name": name, "k": k, "n": report.rows} for name, k in report.extras.flags.items()
    )
    for pathology in report.pathologies:
        yield {"kind": "pathology", "name": pathology.name, "detail": pathology.detail}
    if report.gates:
        yield from _ruling_lines(report.gates)


def _ruling_lines(decision: Decision) -> Iterator[Line]:
    for ruling in decision.rules:
        line = ruling.model_dump(include={"name", "tier", "origin", "status"})
        line |= _support(ruling.count, ruling.interval)
        limit: Line = {ruling.bound: ruling.threshold} if ruling.bound else {}
        yield {"kind": "gate", "value": ruling.observed, "detail": ruling.reason, **line, **limit}


def _support(count: Count | None, interval: Interval | None) -> Line:
    ends = interval.model_dump(include={"lower", "upper"}) if interval else {}
    return (count.model_dump() if count else {}) | ends
