"""The part of `maatml report` that is about one run."""

from dataclasses import replace

from maatml.records.corpus import CorpusLock
from maatml.records.derivations import Sweep
from maatml.records.dossier import RunFile
from maatml.records.environment import Environment
from maatml.records.reports import Report
from maatml.render.blocks import (
    ABSENT,
    Banner,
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
from maatml.render.decisions import rulings_view, status_view
from maatml.render.derivations import sweep_view
from maatml.render.reports import report_view

_POINTS_DRAWN = 400


def run_file_view(file: RunFile) -> View:
    run = file.run
    yield Heading(f"Run {run.run_id}")
    facts = {
        "status": ": ".join(filter(None, [run.status, run.error])),
        "model": " on ".join(filter(None, [run.architecture, run.task.base_model])),
        "trained": f"{moment(run.started)}, for {run.seconds:.1f} s on {run.device}" if run.device else "",
        "weights": f"{run.weights}, {setting(run.weights_hash)}" if run.weights else "",
        "selected by": run.selection and f"{run.selection.metric} on val: {_scores(run.selection.scores)}",
        "plan": setting(run.plan_hash),
        "corpus lock": setting(run.corpus_lock),
        **{name: number(it) if isinstance(it, float) else setting(it) for name, it in run.facts.items()},
        "environment": _environment(run.environment),
    }
    yield Table(("fact", "value"), [(name, fact) for name, fact in facts.items() if fact])
    if file.sweep:
        yield from _nested(sweep_view(file.sweep))
        yield from _sweep_chart(file.sweep)
    measured: dict[str | None, str] = {}
    for name, report in reversed(file.reports.items()):
        yield from _nested(_report(name, report, measured.get(report.outcomes)))
        measured.setdefault(report.outcomes, name)
    if file.lock:
        yield from _sources(file.lock)


def _report(name: str, report: Report, same_as: str | None) -> View:
    """Judging the same outcomes again makes a new Report, whose numbers need not be shown twice."""
    heading, *body = report_view(report, slices_shown=None)
    yield heading
    overrides = f", under {' '.join(report.extras.overrides)}" if report.extras.overrides else ""
    yield Text(f"{name}, {moment(report.created)}{overrides}", "quiet")
    if report.edited:
        yield Text("This Report was edited after it was written.", "fail")
    yield from [Text(f"Its numbers are those of {same_as}, above.")] if same_as else body
    if report.gates and report.gates.is_telling:
        yield from rulings_view(report.gates, "gate")
        yield from status_view(report.gates)


def _nested(view: View) -> View:
    """Under a run's heading. A verdict there is history, and must not look like the one that leads."""
    for block in view:
        if isinstance(block, Banner):
            yield Text(
                ": ".join(filter(None, [f"Judged then as {block.text}", "; ".join(block.details)])),
                block.tone,
            )
        else:
            yield replace(block, level=2) if isinstance(block, Heading) else block


def _sweep_chart(sweep: Sweep) -> View:
    across = sweep.budget_metric or sweep.threshold_key

    def place(threshold: float, metrics: dict[str, float | None]) -> list[tuple[float, float]]:
        x, y = metrics.get(across, threshold), metrics[sweep.objective]
        return [] if x is None or y is None else [(x, y)]

    sample = sweep.points[:: len(sweep.points) // _POINTS_DRAWN + 1]
    curve = [spot for point in sample for spot in place(point.threshold, point.metrics)]
    if curve:
        reach = min(y for _, y in curve), max(y for _, y in curve)
        series = [Series("each cut", curve)]
        series += [
            Series(f"budget {limit:g}", [(limit, y) for y in reach], "dashes")
            for limit in sweep.budget.values()
        ]
        if chosen := sweep.chosen:
            spot = place(chosen.threshold, chosen.metrics)
            series.append(Series(f"chosen, {chosen.threshold:.4g}", spot, "dots"))
        yield Chart("The operating point, on val", across, sweep.objective, series)


def _sources(lock: CorpusLock) -> View:
    yield Heading("The files and licences behind its populations", 2)
    yield Table(
        ("file", "as", "rows", "sha256"),
        [(it.path, it.role, f"{it.rows:,}", it.sha256[:12]) for it in lock.inputs],
    )
    rows = [
        (it.source, f"{it.rows:,}", it.licence, it.commercial_use, str(it.sign_off), it.attribution or ABSENT)
        for it in lock.attribution
    ]
    if rows:
        yield Table(("source", "rows", "licence", "commercial use", "sign-off", "attribution"), rows)
    else:
        yield Text("No licences were declared.", "quiet")


def _scores(scores: dict[str, float | None]) -> str:
    return ", ".join(f"{name} {number(score)}" for name, score in scores.items())


def _environment(environment: Environment) -> str:
    changes = " with changes" if environment.git_dirty else ""
    git = environment.git_sha and f"git {environment.git_sha[:12]}{changes}"
    packages = (f"{name} {version}" for name, version in environment.packages.items())
    torch = (
        f"{name} {setting(value)}" for name, value in environment.torch.items() if value not in (None, [])
    )
    return ", ".join(filter(None, [git, f"Python {environment.python}", environment.os, *packages, *torch]))
