"""Measuring one set of weights on one population. It judges nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from maatml.cells import as_text
from maatml.data.prepared import Population
from maatml.digests import digest_value
from maatml.errors import refuse, suggest
from maatml.measure.cache import joined, read_chunks
from maatml.measure.measuring import measure
from maatml.measure.membership import audit_membership
from maatml.measure.outcomes import Column, Outcomes
from maatml.measure.scoring import Scoring
from maatml.measure.storage import load_outcomes, store_outcomes
from maatml.records.environment import describe_environment
from maatml.records.privacy import Privacy
from maatml.records.reports import Extras, Method, Report, Split, Subject
from maatml.records.runs import Run
from maatml.registry import Predictions
from maatml.steps.inference import Inference
from maatml.steps.verdicts.evidence import all_departures, is_audited, why_exploratory
from maatml.steps.workspace import Workspace

MEMBERS_AUDITED = 5_000


@dataclass
class Assessment:
    """Making one refuses whatever can be refused before a row is scored."""

    workspace: Workspace
    run: Run
    split: Split
    limit: int | None = None
    cache: bool | None = None

    def __post_init__(self) -> None:
        workspace, run = self.workspace, self.run
        _check_fits(workspace, run)
        if not ((locked := workspace.corpus.populations.get(self.split)) and locked.rows):
            fix = "Set dataset.blind_samples." if self.split == "blind" else "See dataset.split_ratios."
            raise refuse(f"this folder has no {self.split} rows", fix=fix)
        whole = workspace.population(self.split)
        Scoring(workspace.compiled, whole).check_slices()
        self.trained_on = workspace.trained_on(run, self.split)
        self.scoring = Scoring(workspace.compiled, _thinned(whole, self.limit), run.constant)
        self.inference = Inference(workspace, run)

    @cached_property
    def subject(self) -> Subject:
        """That of the run's selected weights."""
        return self._subject_of(self.workspace.weights(self.run))

    def _subject_of(self, weights: Path) -> Subject:
        workspace, run, population = self.workspace, self.run, self.scoring.population
        caches = workspace.plan.evaluation.cache_predictions if self.cache is None else self.cache
        return Subject(
            run_id=run.run_id,
            tier=run.tier,
            split=self.split,
            weights=workspace.digest(weights),
            rows=population.digest,
            settings=workspace.compiled.measurement,
            settings_hash=digest_value(workspace.compiled.measurement),
            corpus_lock=run.corpus_lock,
            limit=self.limit,
            departures=all_departures(run, workspace.compiled),
            trained_on=self.trained_on,
            predictions=self.inference.cache_name(weights, population) if caches else None,
        )

    def report(self, weights: Path | None = None) -> Report:
        """Of the run's selected weights, or of a checkpoint's."""
        workspace, subject = self.workspace, self._subject_of(weights) if weights else self.subject
        weights = weights or workspace.weights(self.run)
        predictions = self.inference.predictions(weights, self.scoring.population, subject.predictions)
        outcomes = self.scoring.outcomes(predictions, workspace.plan.evaluation.score_threshold)
        overrides = (*self.run.overrides, *self.run.launcher, *workspace.compiled.overrides)
        extras = Extras(
            overrides=tuple(dict.fromkeys(overrides)),
            benchmark_version=workspace.corpus.benchmark_version,
            exploratory=why_exploratory(subject),
            environment=describe_environment(workspace.folder, self.inference.torch),
        )
        digest = store_outcomes(outcomes, workspace.evaluations.outcomes)
        method, privacy = Method(), Privacy()
        if self.split == "test" and self.limit is None and is_audited(workspace, self.run):
            members = self._training_outcomes(weights, is_cached=subject.predictions is not None)
            privacy = Privacy(audit=audit_membership(members, outcomes, method.confidence_level))
        name = workspace.plan.name
        return measure(
            outcomes, method, name=name, outcomes=digest, subject=subject, extras=extras, privacy=privacy
        )

    def _training_outcomes(self, weights: Path, is_cached: bool) -> Outcomes:
        members = _thinned(self.workspace.population("train"), MEMBERS_AUDITED)
        cache = self.inference.cache_name(weights, members) if is_cached else None
        predictions = self.inference.predictions(weights, members, cache)
        threshold = self.workspace.plan.evaluation.score_threshold
        return Scoring(self.workspace.compiled, members).outcomes(predictions, threshold, bounded=False)


def stored_outcomes(
    workspace: Workspace, report: Report, metrics: set[str], by: str | None = None
) -> Outcomes:
    """The Outcomes of a Report that still holds, able to bound `metrics` and to cluster `by` a field."""
    assert report.outcomes is not None
    assert report.subject is not None
    outcomes = load_outcomes(workspace.evaluations.outcomes, report.outcomes)
    if by and by not in outcomes.columns:
        rows = workspace.population(report.subject.split).rows
        column = Column.of(as_text(row.get(by)) for row in rows)
        if not column.values:
            raise refuse(f"no {report.subject.split} row has the field '{by}'", fix=suggest(by, rows[0]))
        outcomes = replace(outcomes, columns={**outcomes.columns, by: column})
    needs_outputs = any(metric.name in metrics for metric in outcomes.opaque)
    if needs_outputs and (cached := cached_predictions(workspace, report)):
        scoring = Scoring(workspace.compiled, workspace.population(report.subject.split))
        outcomes = replace(outcomes, recompute=scoring.recomputer(scoring.scored(cached, outcomes.threshold)))
    return outcomes


def cached_predictions(workspace: Workspace, report: Report) -> Predictions | None:
    name = report.subject and report.subject.predictions
    predictions = joined(read_chunks(workspace.evaluations.cache(name))) if name else None
    size = report.subject and workspace.corpus.populations[report.subject.split].rows
    return predictions if predictions and len(predictions.outputs) == size else None


def _check_fits(workspace: Workspace, run: Run) -> None:
    plan = workspace.plan
    for key, trained, now in (
        ("architecture", run.architecture, plan.architecture),
        ("dataset.target_field", run.task.target_field, plan.dataset.target_field),
    ):
        if trained != now:
            message = f"run {run.run_id} was trained with {key}={trained}, and the plan now says {now}"
            raise refuse(message, fix="Train again.")
    if run.status == "finished" and (fault := workspace.weights_fault(run)):
        raise refuse(fault, fix="Restore them, or train again.")


def _thinned(population: Population, limit: int | None) -> Population:
    """Rows at even steps, since the first few by id are often of one class."""
    size = len(population.rows)
    if limit is None or limit >= size:
        return population
    kept = [index * size // limit for index in range(limit)]
    repeats = population.repeats and [population.repeats[index] for index in kept]
    rows, ids = [population.rows[index] for index in kept], [population.ids[index] for index in kept]
    return replace(population, rows=rows, ids=ids, repeats=repeats)
