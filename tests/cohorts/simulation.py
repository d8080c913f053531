"""Drawing cohorts again and again from workloads whose true mean is known."""

import random
from dataclasses import dataclass
from statistics import fmean, stdev

from maatml.cohorts.assembly import assemble
from maatml.cohorts.catalog import Catalog
from maatml.plan.cohort import CohortSettings
from maatml.records.cohorts import Execution

# A kind of run: its share of tasks, its tools, and its chance of success.
KINDS = {
    "simple": (0.45, (), 0.95),
    "lookup": (0.3, ("get_order",), 0.8),
    "change": (0.2, ("get_order", "update_order"), 0.45),
    "refund": (0.05, ("get_order", "issue_refund"), 0.1),
}
TRUE_RATE = sum(share * rate for share, _, rate in KINDS.values())


def workload(tasks, seed, trials=1):
    """Runs in which the rare kinds fail most, and the trials of a task tend to agree."""
    rng = random.Random(seed)
    kinds = rng.choices(list(KINDS.values()), [share for share, *_ in KINDS.values()], k=tasks)
    skills = [rng.betavariate(rate, 1 - rate) for *_, rate in kinds]
    return [
        Execution(
            id=f"{task}#{trial}",
            task=str(task),
            eval_row=f"{task}#{trial}",
            mode=("no-tools", "read-only", "write")[len(tools)],
            tools=tools,
            recovery="clean",
            turns=1 + len(tools),
            score=float(rng.random() < skill),
        )
        for trial in range(trials)
        for task, ((_, tools, _), skill) in enumerate(zip(kinds, skills, strict=True))
    ]


def windows_of(runs, arrival):
    """At once, or in three batches: apart, each with all before it, or sliding."""
    first, second, end = len(runs) // 3, 2 * len(runs) // 3, len(runs)
    spans = {
        "at once": [(0, end)],
        "apart": [(0, first), (first, second), (second, end)],
        "cumulative": [(0, first), (0, second), (0, end)],
        "sliding": [(0, first), (first // 2, second), (first, end)],
        "again": [(0, end)] * 3,
    }
    return [runs[start:stop] for start, stop in spans[arrival]]


def grow(windows, tags=None, earlier=None, **settings):
    cohort = earlier
    for window in windows:
        catalog = Catalog({run.id: run for run in window})
        cohort = assemble(catalog, CohortSettings(**settings), tags=tags, earlier=cohort)
    return cohort


@dataclass
class Trials:
    mean: float
    error: float
    """The standard error of that mean."""
    unweighted: float
    coverage: float
    width: float
    most_selected: int


def summarise(cohorts, truth):
    rows = [
        (it.estimates["mean_score"], fmean(run.score for run in it.selection), len(it.selection))
        for it in cohorts
    ]
    bounds, plain, sizes = zip(*rows, strict=True)
    values = [it.estimate for it in bounds]
    return Trials(
        fmean(values),
        stdev(values) / len(values) ** 0.5,
        fmean(plain),
        fmean(it.lower <= truth <= it.upper for it in bounds),
        fmean(it.upper - it.lower for it in bounds),
        max(sizes),
    )
