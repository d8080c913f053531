"""Views of a study: its jobs, its spread over seeds, and a sweep's leaderboard."""

from collections.abc import Iterable, Sequence

from maatml.records.measurements import Interval
from maatml.records.studies import Leaderboard, PlannedStudy, SeedStudy, Spread, Study, Trial
from maatml.render.blocks import (
    ABSENT,
    Cell,
    Code,
    Heading,
    Table,
    Text,
    View,
    Whisker,
    counted,
    number,
    setting,
)

_SUMMARY = ("mean", "sd", "min", "max")


def planned_study_view(study: PlannedStudy) -> View:
    yield Heading(f"{counted(len(study.jobs), 'job')} through {study.launcher}")
    keys = list(study.jobs[0].differs)
    rows = [
        (
            str(place),
            job.hash[:12],
            *(setting(job.differs[key]) for key in keys),
            str(job.seed),
            ", ".join(job.steps) or "nothing",
            job.run_id or ABSENT,
        )
        for place, job in enumerate(study.jobs)
    ]
    yield Table(("job", "plan", *keys, "seed", "to do", "run"), rows)
    if study.split == "val":
        yield Text(f"The runs are evaluated on val only, and ranked by their mean {study.metric}.")
    else:
        yield Text("Each run is evaluated on test.")


def study_view(study: Study, derive_command: str) -> View:
    if spread := study.spread:
        yield from spread_view(spread)
        yield from _failures(spread.missing)
    elif board := study.leaderboard:
        yield from leaderboard_view(board)
        yield from _failures([trial for variant in board.variants for trial in variant.missing])
    yield Text(f"Recorded in {study.study}", "quiet")
    if spread and study.complete and spread.tier == "production" and not spread.departures:
        yield Text("Floors that every seed supports:")
        yield Code(derive_command)


def spread_view(study: SeedStudy) -> View:
    yield Heading(f"{study.name} at {counted(len(study.trials), 'seed')}, on test")
    if study.departures:
        yield Text(f"It overrode {', '.join(study.departures)}, so it is exploratory and supports no floor.")
    headline = study.metrics.get(study.headline)
    values = headline.values if headline else [None] * len(study.trials)
    yield Table(
        ("seed", "run", study.headline),
        [
            (str(it.seed), it.run_id, number(value) if it.status == "finished" else Text(it.status, "fail"))
            for it, value in zip(study.trials, values, strict=True)
        ],
    )
    if not study.missing:
        rows: list[tuple[Cell, ...]] = [
            (name, *_cells(it, _SUMMARY[:2]), _range(it)) for name, it in study.metrics.items()
        ]
        yield Table(("metric", *_SUMMARY[:2], "min to max"), rows)


def leaderboard_view(board: Leaderboard) -> View:
    yield Heading(f"{board.name} by {board.metric}, on val")
    keys = list(board.variants[0].differs)
    columns = _SUMMARY if any(len(variant.trials) > 1 for variant in board.variants) else _SUMMARY[:1]
    rows = [
        (
            str(variant.rank or ABSENT),
            *(setting(variant.differs[key]) for key in keys),
            *_cells(variant.metrics.get(board.metric), columns),
            "\n".join(trial.run_id for trial in variant.trials),
        )
        for variant in board.variants
    ]
    yield Table(("rank", *keys, *(columns if columns[1:] else [board.metric]), "runs"), rows)
    if board.best:
        preferred = "" if board.tier == "smoke" else ", which is now `latest`"
        yield Text(f"The best is run {board.best}{preferred}.")


def _cells(spread: Spread | None, names: Iterable[str] = _SUMMARY) -> list[str]:
    values = (getattr(spread, name, None) for name in names)
    return [ABSENT if value is None else number(value) for value in values]


def _range(spread: Spread) -> Whisker:
    """The margin keeps a narrow spread looking narrow."""
    if spread.mean is None or spread.min is None or spread.max is None:
        return Whisker(None, None)
    margin = max(spread.max - spread.min, abs(spread.mean) / 20)
    reach = Interval(lower=spread.min, upper=spread.max, method="range", groups=len(spread.values))
    return Whisker(spread.mean, reach, axis=(spread.min - margin, spread.max + margin))


def _failures(trials: Sequence[Trial]) -> View:
    for trial in trials:
        yield Text(f"Run {trial.run_id}, at seed {trial.seed}: {trial.error or trial.status}", "fail")
    if trials:
        yield Text("The same command finishes what is missing. `train --resume RUN --debug` shows a crash.")
