"""The view that `maatml report` writes: the last verdict and why, then the whole history."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from maatml.plan.tree import differing_keys, dotted, flatten
from maatml.records.decisions import Ruling
from maatml.records.dossier import Dossier, RunFile
from maatml.records.reports import Report
from maatml.records.verdicts import Verdict
from maatml.render.blocks import (
    ABSENT,
    Banner,
    Cell,
    Chart,
    Heading,
    Series,
    Table,
    Text,
    View,
    counted,
    moment,
    number,
    setting,
)
from maatml.render.decisions import rulings_view, verdict_banner, verdict_parts_view
from maatml.render.run_files import run_file_view
from maatml.render.studies import leaderboard_view, spread_view

CURVES_DRAWN = 8

_HISTORY = (
    "Each verdict here is as it was recorded, under the rules of its time. `maatml ship-check` gives today's."
)


def dossier_title(dossier: Dossier) -> str:
    newest = dossier.files[-1].run if dossier.files else None
    return f"{newest.name} {newest.version}" if newest else "No runs yet"


def dossier_view(dossier: Dossier) -> View:
    yield from _lead(dossier)
    if not dossier.files:
        return
    yield Heading("Runs")
    yield Table(
        ("run", "status", "seed", "steps", "on test", "gates", "overrides"), [*map(_run_row, dossier.files)]
    )
    yield from _plan_differences(dossier)
    yield from _curves(dossier)
    for study in dossier.studies:
        yield from spread_view(study)
    for board in dossier.leaderboards:
        yield from leaderboard_view(board)
    yield from _spends(dossier)
    if dossier.verdicts:
        yield Heading("Ship checks")
        yield Table(
            ("when", "candidate", "baseline", "verdict", "why not"), [*map(_verdict_row, dossier.verdicts)]
        )
    for file in reversed(dossier.files):
        yield from run_file_view(file)


def _lead(dossier: Dossier) -> View:
    """The last word on a release. A later pass of the same evidence does not displace a ship check."""
    verdict = dossier.verdicts[-1] if dossier.verdicts else None
    judged = max(filter(_is_release_judgement, dossier.reports), key=lambda it: it.created, default=None)
    if verdict and not (judged and _displaces(judged, verdict)):
        about = f"Run {verdict.candidate}" + (f" against {verdict.baseline}" if verdict.baseline else "")
        banner, met = verdict_banner(verdict), _met(verdict.absolute.rules) if verdict.ship else []
        yield replace(banner, details=[*met, *banner.details, f"{about}, checked {moment(verdict.created)}."])
        yield Text(_HISTORY, "quiet")
        yield from verdict_parts_view(verdict)
    elif judged and (gates := judged.gates) and (subject := judged.subject):
        about = f"Run {subject.run_id} on {subject.split}, {moment(judged.created)}. No ship check followed."
        own = ["The floors were derived from this run (self_derived)."] * gates.self_derived
        yield Banner(
            f"GATES: {gates.status.upper()}",
            gates.status,
            [*(gates.reasons or _met(gates.rules)), *own, about],
        )
        yield Text(_HISTORY, "quiet")
        yield from rulings_view(gates, "gate")
    else:
        yield Banner("NO VERDICT", "investigate", ["No production run has been gated on held-out rows."])


def _met(rulings: Sequence[Ruling]) -> list[str]:
    blocking = [ruling for ruling in rulings if ruling.tier == "blocking"]
    missed = [f"Advisory: {it.reason}." for it in rulings if it.tier == "advisory" and it.status != "pass"]
    return [
        f"It meets {'its' if len(blocking) == 1 else 'all'} {counted(len(blocking), 'blocking rule')}.",
        *missed,
    ]


def _is_release_judgement(report: Report) -> bool:
    subject = report.subject
    is_held_out = subject is not None and subject.tier == "production" and subject.split in ("test", "blind")
    return is_held_out and report.gates is not None and report.gates.enforced


def _displaces(judged: Report, verdict: Verdict) -> bool:
    assert judged.subject is not None
    assert judged.gates is not None
    agrees = judged.subject.run_id == verdict.candidate and judged.gates.passed and verdict.absolute.passed
    return judged.created > verdict.created and not agrees


def _run_row(file: RunFile) -> tuple[Cell, ...]:
    run = file.run
    tests = [
        it
        for it in file.reports.values()
        if it.subject and it.subject.split == "test" and not it.extras.exploratory
    ]
    score, verdict = ABSENT, Text(ABSENT)
    if tests:
        score = f"{tests[-1].headline} {number(tests[-1].metrics[tests[-1].headline])}"
        verdict = Text(gates.status, gates.status) if (gates := tests[-1].gates) else verdict
    status = run.status + " (smoke)" * (run.tier == "smoke")
    return (
        run.run_id,
        status,
        str(run.seed),
        f"{run.steps:,}",
        score,
        verdict,
        " ".join(run.overrides) or ABSENT,
    )


def _plan_differences(dossier: Dossier) -> View:
    runs = [file.run for file in dossier.files]
    plans = [
        flatten(run.plan | {"training": run.task.training, "rows": dict(run.populations)}) for run in runs
    ]
    rows = [
        (run.run_id, dotted(key), setting(before.get(key)), setting(after.get(key)))
        for run, before, after in zip(runs[1:], plans, plans[1:], strict=False)
        for key in differing_keys(before, after)
        if key[0] != "smoke"
    ]
    if rows:
        yield Heading("What each run's plan changed from the one before", 2)
        yield Table(("run", "key", "from", "to"), rows)


def _curves(dossier: Dossier) -> View:
    runs = [file.run for file in dossier.files if file.run.curve][-CURVES_DRAWN:]
    for column, name in ((1, "Training loss"), (2, "Loss on val")):
        series = [
            Series(run.run_id, [(it[0], loss) for it in run.curve if (loss := it[column]) is not None])
            for run in runs
        ]
        if any(len(it.points) > 1 for it in series):
            yield Chart(name, "step", "loss", series)


def _spends(dossier: Dossier) -> View:
    if not dossier.looks:
        return
    yield Heading("Looks at held-out rows")
    kinds = Counter((look.population, look.kind) for look in dossier.looks)
    rows = [
        (population[:12], *(str(kinds[population, kind]) for kind in ("look", "confirmation", "blind")))
        for population in dict.fromkeys(look.population for look in dossier.looks)
    ]
    yield Table(("population", "looks", "confirmations", "blinds"), rows)
    spends: list[tuple[Cell, ...]] = [
        (
            moment(look.at),
            look.kind + " (forced)" * look.forced,
            look.run_id,
            look.population[:12],
            ABSENT if look.threshold is None else number(look.threshold),
            Text(look.status, look.status) if look.status else Text("cut short", "investigate"),
        )
        for look in dossier.looks
        if look.is_spend
    ]
    if spends:
        yield Table(("when", "spend", "run", "population", "threshold", "result"), spends)


def _verdict_row(verdict: Verdict) -> tuple[Cell, ...]:
    banner = verdict_banner(verdict)
    answer = Text(banner.text, banner.tone)
    return (
        moment(verdict.created),
        verdict.candidate,
        verdict.baseline or ABSENT,
        answer,
        "; ".join(verdict.reasons) or ABSENT,
    )
