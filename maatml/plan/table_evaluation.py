"""An evaluation file: how to read a table of predictions, measure it and judge it."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from maatml.plan.policy import QualityPolicy, RiskRules
from maatml.plan.release import ReleasePolicy
from maatml.settings import Name, Names, Seed, Settings

TableTask = Literal["regression", "classification", "binary", "multiclass", "score"]

MAX_RESAMPLES = 20_000


class TableInput(Settings):
    path: Name
    """From this file's folder, or from the working folder."""
    task_type: TableTask | None = None
    """Unset, it is told from the columns, where they leave no doubt."""
    sample_id_column: Name = "sample_id"
    target_column: Name = "target"
    prediction_column: Name | None = None
    """Unset, `prediction`, or `score` for per-row scores."""
    prediction_columns: Names = ()
    """A probability for each class, in the order of `class_labels`."""
    class_labels: Names = ()
    """Of two, the second is the positive one. Unset, the targets in rising order."""
    threshold: float | None = Field(None, ge=0, le=1)
    """A binary row is positive from here up (0.5 if unset). A multiclass row abstains below it."""
    baseline_prediction_column: Names = ()
    """Another model's predictions of the same rows: one column, or one for each class."""
    slice_columns: Names = ()
    min_slice_size: PositiveInt = 5
    group_column: Name | None = None
    """Rows that share a value count as one in every interval."""
    weight_column: Name = "sample_weight"
    split_column: Name | None = None
    """Rows marked `train` serve the privacy audit, and no metric."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.prediction_column and self.prediction_columns:
            raise ValueError("give prediction_column or prediction_columns, not both")
        if len(set(self.class_labels)) != len(self.class_labels) or len(self.class_labels) == 1:
            raise ValueError("class_labels must be two or more different labels")
        for columns in (self.prediction_columns, self.baseline_prediction_column):
            if columns[1:] and self.task_type in ("regression", "score"):
                raise ValueError(f"a {self.task_type} task has one column of predictions for each model")
        if self.target_column in (*self.predictions, *self.baseline_prediction_column):
            raise ValueError("the target column cannot also be a prediction")
        return self

    @property
    def predictions(self) -> tuple[str, ...]:
        return (self.prediction_column,) if self.prediction_column else self.prediction_columns


class Intervals(Settings):
    enabled: bool = True
    confidence_level: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    resamples: Annotated[int, Field(ge=20, le=MAX_RESAMPLES)] = 1000
    seed: Seed = 0
    min_samples: PositiveInt = 20
    """The fewest rows that get an interval."""


class PrivacySettings(Settings):
    mode: Literal["none", "metric_perturbation"] = "none"
    epsilon: PositiveFloat | None = None
    sensitivity: PositiveFloat | None = None
    """Released metrics get Laplace noise of scale sensitivity / epsilon."""
    risk_policy: RiskRules = RiskRules()
    """What the audit must show before the Report is released."""

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if self.mode == "metric_perturbation" and not (self.epsilon and self.sensitivity):
            raise ValueError("metric_perturbation needs epsilon and sensitivity")
        if "mode" not in self.model_fields_set and (self.epsilon or self.sensitivity):
            raise ValueError("epsilon and sensitivity add no noise without `mode: metric_perturbation`")
        return self


class ReportFiles(Settings):
    json_file: Name | None = Field(None, alias="json")
    """From the working folder. Unset, reports/<project>_receipt.json."""
    markdown: Name | None = None
    """Unset, beside the JSON."""


class Destination(Settings):
    """The keys that say where the receipt goes."""

    project: Name
    report: ReportFiles = ReportFiles()

    @property
    def files(self) -> tuple[Path, Path]:
        """The receipt as JSON, and as Markdown."""
        slug = re.sub(r"[\W_]+", "_", self.project.casefold()).strip("_")
        receipt = Path(self.report.json_file or f"reports/{slug}_receipt.json")
        return receipt, Path(self.report.markdown or receipt.with_suffix(".md"))


class TableEvaluation(Destination):
    task: Name | None = None
    """Your own word for what the model does. One of the task types stands in for `input.task_type`."""
    input: TableInput
    uncertainty: Intervals = Intervals()
    privacy: PrivacySettings = PrivacySettings()
    release: ReleasePolicy | None = None
    """A release policy, or a path to one. Its gate is recorded; only `maatml share` releases anything."""
    quality_gate: QualityPolicy | None = None
    """A quality policy, a path to one, or a preset's name."""
