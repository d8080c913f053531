"""From a catalog, scores and any earlier cohort to the next cohort. It touches no file."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from maatml.cohorts.catalog import Catalog
from maatml.cohorts.marks import Marks, marked, matched, outcomes_of
from maatml.cohorts.readiness import blocking, needs_of, scored_tasks, shifts_since, stability_of
from maatml.cohorts.selection import select
from maatml.cohorts.strata import Tags, alike
from maatml.cohorts.tags import by_run, respelt
from maatml.digests import digest_value
from maatml.measure.measuring import measurement
from maatml.plan.cohort import CohortSettings
from maatml.records.cohorts import Bounds, Cohort, Judged, Member, SplitContract
from maatml.records.reports import Method


def assemble(
    catalog: Catalog,
    settings: CohortSettings,
    *,
    tags: Tags | None = None,
    marks: Marks | None = None,
    earlier: Cohort | None = None,
) -> Cohort:
    known = [*sorted(settings.named), *((it.axis, it.value) for it in (earlier.strata if earlier else ()))]
    tags = respelt(by_run(tags or {}, catalog.executions), [value for axis, value in known if axis == "tag"])
    drawn = select(catalog.executions, settings, tags, earlier)
    is_scored_apart = marks is not None or bool(earlier and earlier.scored_by == "scores")
    members = _scored_apart(drawn.members, marks or {}, earlier) if is_scored_apart else drawn.members
    strata = drawn.census.strata(members, drawn.tags)
    available = sum(cell.tickets.count(" ") + 1 for cell in drawn.cells)

    estimates = estimates_of(members)
    judged = earlier.stability.judged if earlier else None
    stability = stability_of(estimates, scored_tasks(members), settings.tolerance, judged)
    if earlier:
        shifts = shifts_since(earlier, strata, available, settings.tolerance)
        stability = stability.model_copy(update={"shifts": shifts})
    needs = needs_of(members, strata, estimates, stability, available)
    return Cohort(
        ready=not needs,
        blocking=blocking(needs),
        needs=needs,
        settings=settings,
        available=available,
        excluded=dict(sorted(catalog.excluded.items())),
        scored_by="scores" if is_scored_apart else "traces",
        estimates=estimates,
        stability=stability,
        split_contract=_contract(members, earlier.split_contract if earlier else None),
        strata=strata,
        selection=tuple(members),
        tags={name: given for name, given in sorted(tags.items()) if given},
        planned_size=drawn.worth,
        cells=drawn.cells,
    )


def rescored(cohort: Cohort, marks: Marks) -> Cohort:
    """The same runs and weights under another model's scores, with readiness judged on those alone."""
    found = matched(cohort.selection, marks)
    members = [marked(member, found.get(member.id)) for member in cohort.selection]
    estimates = estimates_of(members)
    stability = stability_of(
        estimates, scored_tasks(members), cohort.settings.tolerance, _before_latest(members)
    )
    needs = needs_of(members, cohort.strata, estimates, stability, cohort.available)
    judged = {"ready": not needs, "blocking": blocking(needs), "needs": needs, "stability": stability}
    return cohort.model_copy(update=judged | {"selection": tuple(members), "estimates": estimates})


def _before_latest(members: Sequence[Member]) -> Judged | None:
    """What these scores said before the latest increment that brought a new task."""
    weighted = sorted((it for it in members if it.weight), key=lambda it: -it.batch)
    latest = max({it.task: it.batch for it in weighted}.values(), default=0)
    earlier = [it for it in weighted if it.batch < latest]
    values = {name: bounds.estimate for name, bounds in estimates_of(earlier).items()}
    return Judged(tasks=scored_tasks(earlier), estimates=values, stable=True) if values else None


def estimates_of(members: Sequence[Member]) -> dict[str, Bounds]:
    if (outcomes := outcomes_of(members)) is None:
        return {}
    found = measurement(outcomes, Method())
    ends = {name: (_kept(it.lower), _kept(it.upper)) for name, it in found.intervals.items()}
    return {
        name: Bounds(estimate=_kept(value), lower=lower, upper=upper)
        for name, value in found.metrics.items()
        if value is not None
        for lower, upper in [ends.get(name, (None, None))]
    }


def stratum_means(members: Sequence[Member]) -> dict[str, float]:
    """The weighted mean score of each stratum whose weighted runs are all scored."""
    strata: dict[str, list[Member]] = {}
    for keys, same in alike((it for it in members if it.weight), {it.id: it.tags for it in members}):
        for key in keys:
            strata.setdefault("=".join(key), []).extend(same)
    return {
        name: fmean([it.score or 0 for it in runs], [it.weight for it in runs])
        for name, runs in strata.items()
        if all(it.score is not None for it in runs)
    }


def _kept(value: float) -> float:
    """The last digits differ between processors, and the file's bytes must not."""
    return float(f"{value:.12g}")


def _scored_apart(members: Sequence[Member], marks: Marks, earlier: Cohort | None) -> list[Member]:
    """A scorer's marks are never mixed with the traces' own rewards, which may be another model's."""
    kept = {it.id for it in earlier.selection} if earlier and earlier.scored_by == "scores" else set()
    found = matched(members, marks)
    return [it if it.id in kept and it.id not in found else marked(it, found.get(it.id)) for it in members]


def _contract(members: Sequence[Member], before: SplitContract | None) -> SplitContract:
    parent = before.id if before else None
    return SplitContract(
        id=digest_value([parent, [(member.id, member.task, member.split) for member in members]]),
        version=before.version + 1 if before else 1,
        parent=parent,
        counts=dict(sorted(Counter(str(member.split) for member in members).items())),
    )
