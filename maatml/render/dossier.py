"""The view that `maatml report` writes: the last verdict and why, then the whole history."""

from collections import Counter

from maatml.plan.tree import differing_keys, dotted, flatten
from maatml.records.dossier import Dossier, RunFile
from maatml.records.verdicts import Verdict
from maatml.render.blocks import (
    ABSENT,
    Cell,
    Chart,
    Heading,
    Series,
    Table,
    Text,
    View,
    moment,
    number,
    setting,
)
from maatml.render.decisions import verdict_banner
from maatml.render.last_verdict import last_verdict_view
from maatml.render.run_files import run_file_view
from maatml.render.studies import leaderboard_view, spread_view

CURVES_DRAWN = 8


def dossier_title(dossier: Dossier) -> str:
    newest = dossier.files[-1].run if dossier.files else None
    return f"{newest.name} {newest.version}" if newest else "No runs yet"


def dossier_view(dossier: Dossier) -> View:
    yield from last_verdict_view(dossier)
    if not dossier.files:
        return
    yield Heading("Runs")
    columns = ("run", "status", "seed", "steps", "on test", "gates", "overrides")
    yield Table(columns, [*map(_run_row, dossier.files)])
    yield from _plan_differences(dossier)
    yield from _curves(dossier)
    for study in dossier.studies:
        yield from spread_view(study)
    for board in dossier.leaderboards:
        yield from leaderboard_view(board)
    yield from _spends(dossier)
    if dossier.verdicts:
        yield Heading("Ship checks")
        checks = [*map(_verdict_row, dossier.verdicts)]
        yield Table(("when", "candidate", "baseline", "verdict", "why not"), checks)
    for file in reversed(dossier.files):
        yield from run_file_view(file)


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
    overrides = " ".join(run.overrides) or ABSENT
    return run.run_id, status, str(run.seed), f"{run.steps:,}", score, verdict, overrides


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
    answer, reasons = Text(banner.text, banner.tone), "; ".join(verdict.reasons) or ABSENT
    return moment(verdict.created), verdict.candidate, verdict.baseline or ABSENT, answer, reasons
