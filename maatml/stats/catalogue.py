"""Every built-in metric's direction and kind, by the task that it measures."""

from typing import Literal

from maatml.registry import Metric

TaskType = Literal["binary", "multiclass", "regression", "score", "output"]

ALL_LAYERS = Metric("all_layers_pass_rate", "higher", "rate")
NONEMPTY = Metric("output_nonempty_rate", "higher", "rate")

_ACCURACY = Metric("accuracy", "higher", "rate")
_CALIBRATION = (Metric("log_loss", "lower"), Metric("brier", "lower"), Metric("ece", "lower"))

# The first metric of a task is its headline.
METRICS: dict[TaskType, tuple[Metric, ...]] = {
    "binary": (
        _ACCURACY,
        Metric("precision", "higher", "rate"),
        Metric("recall", "higher", "rate"),
        Metric("f1", "higher"),
        Metric("false_positive_rate", "lower", "rate"),
        Metric("auroc", "higher"),
        Metric("average_precision", "higher"),
        *_CALIBRATION,
    ),
    "multiclass": (
        _ACCURACY,
        Metric("macro_f1", "higher"),
        Metric("weighted_f1", "higher"),
        Metric("macro_auroc_ovr", "higher"),
        *_CALIBRATION,
        Metric("coverage", "higher", "rate"),
        Metric("selective_accuracy", "higher", "rate"),
    ),
    "regression": (
        Metric("rmse", "lower"),
        Metric("mae", "lower"),
        Metric("r2", "higher"),
        Metric("spearman", "higher"),
    ),
    "score": (Metric("mean_score", "higher"), Metric("pass_rate", "higher", "rate")),
    "output": (),
}

# The denominator of recall is the positives, and that of the false positive rate the negatives.
CLASSES_NEEDED = {
    "f1": ("recall",),
    "average_precision": ("recall",),
    "auroc": ("recall", "false_positive_rate"),
}
