"""A run's metrics on val at each threshold, from what an evaluation stored. No model runs."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from maatml.errors import refuse
from maatml.measure.measuring import measurement
from maatml.measure.outcomes import Array, Outcomes
from maatml.measure.scoring import Scoring
from maatml.progress import track
from maatml.records.measurements import Measurement
from maatml.records.reports import Method, Report
from maatml.records.runs import Run
from maatml.registry import Predictions, Predictor
from maatml.stats import cuts, scorers
from maatml.steps.assessment import cached_predictions, stored_outcomes
from maatml.steps.inference import Inference
from maatml.steps.workspace import Workspace

DEFAULT_GRID = tuple(step / 100 for step in range(1, 100))


class Cuts:
    """`thresholds`, and for each of the named metrics its `values` there, NaN where it is undefined."""

    def __init__(self, workspace: Workspace, run: Run, report: Report, metrics: list[str]) -> None:
        self.workspace, self.run, self.report, self.metrics = workspace, run, report, metrics
        self.stored = stored_outcomes(workspace, report, set())
        self.rescoring: tuple[Scoring, Predictions] | None = None
        scorer = None if self.stored.prediction is None else self.stored.task_scorer()
        if not (scorer and set(metrics) <= {metric.name for metric in scorer.metrics}):
            self.rescoring = self._from_cache()
        grid = workspace.plan.evaluation.operating_point.grid
        if isinstance(scorer, scorers.Binary | scorers.Multiclass) and not (grid or self.rescoring):
            self.thresholds, swept = cuts.sweep(scorer, self.stored.weights)
            if unmoved := [name for name in metrics if name not in swept]:
                raise refuse(
                    f"{unmoved[0]} does not depend on the threshold", fix=f"Choose from: {', '.join(swept)}."
                )
            self.values = {name: swept[name] for name in metrics}
        else:
            self.thresholds, self.values = self._on_grid(sorted(set(grid or DEFAULT_GRID)))

    def measured(self, threshold: float, method: Method) -> Measurement:
        return measurement(self._outcomes(threshold, method.intervals), method, only=self.metrics)

    def _on_grid(self, grid: list[float]) -> tuple[Array, dict[str, Array]]:
        decoded_at = self.stored.threshold
        if self.stored.prediction is None and decoded_at is not None:
            # The cache holds nothing that scored under the threshold that it was decoded at.
            grid = [cut for cut in grid if cut >= decoded_at] or [decoded_at]
        rows = []
        with track("Sweeping", len(grid)) as advance:
            for threshold in grid:
                rows.append(self.measured(threshold, Method(intervals=False)).metrics)
                advance(1)
        return np.array(grid), {
            name: np.array([row.get(name) for row in rows], dtype=float) for name in self.metrics
        }

    def _outcomes(self, threshold: float, bounded: bool) -> Outcomes:
        if self.rescoring is None:
            return replace(self.stored, threshold=threshold)
        scoring, predictions = self.rescoring
        if self.stored.prediction is None:
            predictor = self._predictor
            predictions = Predictions(list(predictor.rescore(scoring.scored(predictions, None), threshold)))
            if len(predictions.outputs) != len(self.stored):
                raise refuse(f"{type(predictor).__name__}.rescore must give one output for each row")
        return scoring.outcomes(predictions, threshold, bounded)

    @cached_property
    def _predictor(self) -> Predictor:
        return Inference(self.workspace, self.run).predictor

    def _from_cache(self) -> tuple[Scoring, Predictions]:
        if (predictions := cached_predictions(self.workspace, self.report)) is None:
            fix = f"Run `maatml evaluate --checkpoint {self.run.run_id} --split val --cache`."
            raise refuse(f"run {self.run.run_id} has no prediction cache on val", fix=fix)
        return Scoring(self.workspace.compiled, self.workspace.population("val")), predictions
