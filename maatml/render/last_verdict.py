"""What `maatml report` leads with: the last verdict on a release, and why."""

from collections.abc import Sequence
from dataclasses import replace

from maatml.records.decisions import Ruling
from maatml.records.dossier import Dossier
from maatml.records.reports import Report
from maatml.records.verdicts import Verdict
from maatml.render.blocks import Banner, Text, View, counted, moment
from maatml.render.decisions import rulings_view, verdict_banner, verdict_parts_view

_HISTORY = (
    "Each verdict here is as it was recorded, under the rules of its time. A new ship check gives today's."
)


def last_verdict_view(dossier: Dossier) -> View:
    """A later pass of the same evidence does not displace a ship check."""
    verdict = dossier.verdicts[-1] if dossier.verdicts else None
    judged = max(filter(_is_release_judgement, dossier.reports), key=lambda it: it.created, default=None)
    if verdict and verdict.edited:
        yield Banner("NO VERDICT", "investigate", ["The last ship check was edited after it was written."])
    elif verdict and not (judged and _displaces(judged, verdict)):
        about = f"Run {verdict.candidate}" + (f" against {verdict.baseline}" if verdict.baseline else "")
        banner, met = verdict_banner(verdict), _met(verdict.absolute.rules) if verdict.ship else []
        yield replace(banner, details=[*met, *banner.details, f"{about}, checked {moment(verdict.created)}."])
        yield Text(_HISTORY, "quiet")
        yield from verdict_parts_view(verdict)
    elif judged and judged.edited:
        yield Banner("NO VERDICT", "investigate", ["The last gated Report was edited after it was written."])
    elif judged and (gates := judged.gates) and (subject := judged.subject):
        about = f"Run {subject.run_id} on {subject.split}, {moment(judged.created)}. No ship check followed."
        own = ["The floors were derived from this run (self_derived)."] * gates.self_derived
        details = [*(gates.reasons or _met(gates.rules)), *own, about]
        yield Banner(f"GATES: {gates.status.upper()}", gates.status, details)
        yield Text(_HISTORY, "quiet")
        yield from rulings_view(gates, "gate")
    else:
        yield Banner("NO VERDICT", "investigate", ["No production run has been gated on held-out rows."])


def _met(rulings: Sequence[Ruling]) -> list[str]:
    blocking = [ruling for ruling in rulings if ruling.tier == "blocking"]
    missed = [f"Advisory: {it.reason}." for it in rulings if it.tier == "advisory" and it.status != "pass"]
    rules = counted(len(blocking), "blocking rule")
    return [f"It meets {'its' if len(blocking) == 1 else 'all'} {rules}.", *missed]


def _is_release_judgement(report: Report) -> bool:
    subject = report.subject
    is_held_out = subject is not None and subject.tier == "production" and subject.split in ("test", "blind")
    return is_held_out and report.gates is not None and report.gates.enforced


def _displaces(judged: Report, verdict: Verdict) -> bool:
    assert judged.subject is not None
    assert judged.gates is not None
    agrees = judged.subject.run_id == verdict.candidate and judged.gates.passed and verdict.absolute.passed
    return judged.created > verdict.created and (judged.edited or not agrees)
