"""Where a study stands, from its runs' records: the spread over seeds, or the leaderboard."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from maatml.judge.readings import gain
from maatml.plan.tree import dotted
from maatml.records.corpus import CorpusLock
from maatml.records.reports import Report
from maatml.records.runs import Run
from maatml.records.studies import Leaderboard, SeedStudy, Spread, Trial, Trials, Variant
from maatml.steps.studies.design import Design, StudyJob


@dataclass(frozen=True)
class Standing:
    job: StudyJob
    run: Run
    report: Report | None

    @property
    def trial(self) -> Trial:
        run = self.run
        return Trial(
            run_id=run.run_id,
            seed=run.seed,
            status="finished" if self.report else "failed" if run.error else "unfinished",
            error=None if self.report else run.error,
            weights=run.weights_hash,
        )


def spread_of(study_id: str, design: Design, corpus: CorpusLock, standings: Sequence[Standing]) -> SeedStudy:
    return SeedStudy(
        **dict(_trials(standings)),
        study_id=study_id,
        name=design.jobs[0].compiled.plan.name,
        tier=design.tier,
        benchmark_version=corpus.benchmark_version,
        headline=design.metric,
        departures=tuple(map(dotted, design.jobs[0].compiled.departures)),
    )


def leaderboard_of(
    study_id: str, design: Design, corpus: CorpusLock, standings: Sequence[Standing]
) -> Leaderboard:
    """Variants by their mean over seeds. Of equals, the one that was listed first comes first."""
    first = design.jobs[0].compiled
    metric = first.wiring.metrics()[design.metric]
    groups = defaultdict[int, list[Standing]](list)
    for standing in standings:
        groups[standing.job.variant].append(standing)
    trials = {variant: _trials(group) for variant, group in groups.items()}
    merits = {
        variant: gain(metric, spread.mean)
        for variant, it in trials.items()
        if (spread := it.metrics.get(metric.name)) and spread.mean is not None
    }
    ranks = {variant: 1 + sum(it > merit for it in merits.values()) for variant, merit in merits.items()}
    variants = [
        Variant(
            **dict(trials[variant]),
            rank=ranks.get(variant),
            differs={dotted(key): value for key, value in groups[variant][0].job.differs.items()},
        )
        for variant in sorted(groups, key=lambda variant: ranks.get(variant, len(groups) + 1))
    ]
    best = None
    if ranks:
        scores = [gain(metric, value or 0) for value in variants[0].metrics[metric.name].values]
        best = variants[0].trials[scores.index(max(scores))].run_id
    return Leaderboard(
        study_id=study_id,
        name=first.plan.name,
        tier=design.tier,
        population=corpus.populations["val"].digest,
        metric=metric.name,
        variants=tuple(variants),
        best=best,
    )


def _trials(standings: Sequence[Standing]) -> Trials:
    metrics = [it.report.metrics if it.report else {} for it in standings]
    lines = [it.job.compiled.overrides for it in standings]
    return Trials(
        overrides=tuple(text for text in lines[0] if all(text in line for line in lines)),
        trials=tuple(it.trial for it in standings),
        metrics={
            name: Spread.of([measured.get(name) for measured in metrics])
            for name in dict.fromkeys(name for measured in metrics for name in measured)
        },
    )
