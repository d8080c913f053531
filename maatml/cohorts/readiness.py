"""Whether a cohort is fit to judge a whole workload by and, if not, what to collect."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from maatml.judge.findings import judge_readiness
from maatml.judge.rules import within
from maatml.records.cohorts import Bounds, Cohort, Judged, Member, Need, Shift, Stability, Stratum
from maatml.records.reports import Method
from maatml.stats.power import rows_needed

Estimates = Mapping[str, Bounds]


def scored_tasks(members: Sequence[Member]) -> int:
    return len({member.task for member in members if member.weight and member.score is not None})


def stability_of(estimates: Estimates, tasks: int, tolerance: float, before: Judged | None) -> Stability:
    if not estimates:
        return Stability(status="unscored", tolerance=tolerance, judged=before)
    values = {name: bounds.estimate for name, bounds in estimates.items()}
    was = before.estimates if before else {}
    moved = {name: value - was[name] for name, value in values.items() if name in was}
    distances = [*map(abs, moved.values()), *(bounds.reach for bounds in estimates.values())]
    stable = all(it is not None and within(it, "max", tolerance) for it in distances)
    # Without a new task nothing has been put to the test, so running the command again settles nothing.
    if before and tasks <= before.tasks:
        stable &= before.stable
    return Stability(
        status="stable" if stable else "unstable",
        tolerance=tolerance,
        moved=moved,
        judged=Judged(tasks=tasks, estimates=values, stable=stable),
    )


def shifts_since(
    earlier: Cohort, strata: Sequence[Stratum], available: int, tolerance: float
) -> tuple[Shift, ...]:
    if not earlier.available:
        return ()
    before = {it.name: it.available / earlier.available for it in earlier.strata}
    shifts = (
        Shift(stratum=it.name, before=before.get(it.name, 0), after=it.available / available) for it in strata
    )
    return tuple(it for it in shifts if not within(abs(it.after - it.before), "max", tolerance))


def needs_of(
    members: Sequence[Member],
    strata: Sequence[Stratum],
    estimates: Estimates,
    stability: Stability,
    available: int,
) -> tuple[Need, ...]:
    needs = [*_coverage(strata, available)]
    if not members:
        needs.insert(
            0, Need(code="empty_pool", amount=None, unit="runs", advice="The traces hold no finished run.")
        )
    if missing := sum(member.score is None for member in members):
        advice = f"Score the {missing:,} selected runs that have no score, and pass the table as --scores."
        needs.append(Need(code="missing_scores", amount=missing, unit="scores", advice=advice))
    if stability.status == "unstable":
        needs += _precision(estimates, stability, members, available)
    return tuple(needs)


def blocking(needs: Sequence[Need]) -> tuple[str, ...]:
    return judge_readiness(needs).failed


def _coverage(strata: Sequence[Stratum], available: int) -> Iterator[Need]:
    for stratum in strata:
        if stratum.rule == "target" or stratum.status == "filled":
            continue
        amount = stratum.target - stratum.selected
        advice = f"Collect {amount:,} more with {stratum.name}"
        advice += f" ({stratum.rule}: {stratum.selected} of {stratum.target})"
        if stratum.available:
            traffic = ceil(amount * available / stratum.available)
            advice += f", which at its rate so far takes about {traffic:,} runs"
        yield Need(code=f"{stratum.status}:{stratum.name}", amount=amount, unit="runs", advice=f"{advice}.")


def _precision(
    estimates: Estimates, stability: Stability, members: Sequence[Member], available: int
) -> list[Need]:
    tasks, tolerance = scored_tasks(members), stability.tolerance
    needs = []
    # Where every score is 0 or 1, the two metrics are one.
    distinct = {(bounds, stability.moved.get(name)): name for name, bounds in reversed([*estimates.items()])}
    for (bounds, moved), name in reversed(distinct.items()):
        if bounds.reach is None:
            amount = max(Method().min_samples - sum(it.weight > 0 for it in members), 2 - tasks, 1)
            advice = (
                f"{name} has too few runs or tasks for an interval. Collect at least {amount:,} more tasks."
            )
            needs.append(Need(code=f"too_few:{name}", amount=amount, unit="tasks", advice=advice))
        elif not within(bounds.reach, "max", tolerance):
            more = rows_needed(0, -bounds.reach, bounds.reach, tolerance, tasks)
            advice = (
                f"The interval of {name} reaches {bounds.reach:.3g}, past the tolerance of {tolerance:g}. "
            )
            advice += f"Collect about {more:,} more tasks."
            if len(members) < available:
                advice += " Expanding on the same traces will draw more of them."
            needs.append(Need(code=f"imprecise:{name}", amount=more, unit="tasks", advice=advice))
        if moved is not None and not within(abs(moved), "max", tolerance):
            advice = f"{name} moved by {moved:+.3g}, past the tolerance of {tolerance:g}. "
            advice += "Add a window of new tasks, to see whether it holds."
            needs.append(Need(code=f"moved:{name}", amount=1, unit="tasks", advice=advice))
    advice = "The last increment was unstable, and this one scored no new task. Add a window of new tasks."
    return needs or [Need(code="no_new_task", amount=1, unit="tasks", advice=advice)]
