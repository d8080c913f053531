"""A model family as a folder plugin.

A row holds a `signal`, the `hours` that it covers, and its `events`, each as [first, last] sample.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from maatml.registry import (
    Decoding,
    Metric,
    Predictions,
    Predictor,
    Row,
    Scored,
    Task,
    Training,
    register_architecture,
    register_metrics,
    register_predictor,
    register_validator,
)

Alarm = dict[str, float]


class DetectorTraining(Training):
    max_steps: int | None = 240
    learning_rate: float = 0.02
    channels: int = 8


@register_architecture("alarm_detector", training=DetectorTraining, metrics=["alarms"], headline="recall")
def build(task: Task[DetectorTraining], rows: Sequence[Row]) -> Any:
    # Imported here, so that `maatml plan` never pays for torch.
    from .network import DetectorLearner

    return DetectorLearner(task)


@register_predictor("alarm_detector")
class AlarmPredictor(Predictor):
    def load(self, weights: Path, device: str) -> None:
        from .network import Detector

        self.detector = Detector.load(weights, self.task.training.channels, device)

    def predict(self, rows: Sequence[Row], decoding: Decoding) -> Predictions:
        peaks = [self.detector.peaks(row["signal"]) for row in rows]
        return Predictions([above(alarms, decoding.threshold or 0.0) for alarms in peaks])

    def rescore(self, rows: Sequence[Scored], threshold: float) -> list[list[Alarm]]:
        return [above(scored.output, threshold) for scored in rows]


def above(alarms: list[Alarm], threshold: float) -> list[Alarm]:
    return [alarm for alarm in alarms if alarm["score"] >= threshold]


def tally(alarms: list[Alarm], row: Row) -> tuple[int, int]:
    """How many events were caught, and how many alarms were false."""
    events = [range(first, last + 1) for first, last in row["events"]]
    caught = sum(any(alarm["at"] in event for alarm in alarms) for event in events)
    return caught, sum(not any(alarm["at"] in event for event in events) for alarm in alarms)


@register_validator("alarms")
def validate(output: list[Alarm], row: Row) -> dict[str, bool]:
    caught, false_alarms = tally(output, row)
    return {"all_caught": caught == len(row["events"]), "none_false": not false_alarms}


@register_metrics(
    "alarms",
    metrics=[Metric("recall", "higher", "rate"), Metric("false_alarms_per_hour", "lower", "exposure")],
)
def measure(rows: Sequence[Scored]) -> dict[str, Any]:
    """Counts are enough: maatml divides them, and finds their bounds by calling this on each part."""
    tallies = [tally(scored.output, scored.row) for scored in rows]
    return {
        "__counts__": {
            "recall": [sum(caught for caught, _ in tallies), sum(len(it.row["events"]) for it in rows)],
            "false_alarms_per_hour": [
                sum(false for _, false in tallies),
                sum(it.row["hours"] for it in rows),
            ],
        }
    }
