"""What a predictor's raw outputs answer, once the threshold is applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maatml.errors import refuse, suggest
from maatml.measure.outcomes import Array, binary_cut
from maatml.registry import Predictions

ABSTAINED = -1


@dataclass(frozen=True)
class Classes:
    """A classifier's probabilities. For two labels the positive one is second, and only its column stays."""

    labels: tuple[str, ...]
    probabilities: Array

    @classmethod
    def of(cls, predictions: Predictions, positive_label: str | None) -> "Classes":
        labels, probabilities = tuple(predictions.labels), np.asarray(predictions.outputs, dtype=np.float64)
        if len(labels) < 2 or probabilities.shape[1:] != (len(labels),):
            raise refuse("a classifier's predictor must give two or more labels, and a probability for each")
        if len(labels) > 2:
            return cls(labels, probabilities)
        if positive_label is not None and positive_label not in labels:
            raise refuse(
                f"the positive label '{positive_label}' is no label", fix=suggest(positive_label, labels)
            )
        positive = labels.index(positive_label or max(labels))
        return cls((labels[1 - positive], labels[positive]), probabilities[:, positive])

    @property
    def is_binary(self) -> bool:
        return self.probabilities.ndim == 1

    @property
    def scores(self) -> Array:
        """What the threshold is compared with: the positive label's probability, or the highest one."""
        return self.probabilities if self.is_binary else self.probabilities.max(axis=1)

    def decide(self, threshold: float | None) -> Array:
        """Each row's index into `labels`, or ABSTAINED."""
        if self.is_binary:
            return (self.scores >= binary_cut(threshold)).astype(np.int64)
        return np.where(self.scores >= (threshold or 0), self.probabilities.argmax(axis=1), ABSTAINED)

    def answers(self, threshold: float | None) -> list[Any]:
        names = (*self.labels, None)
        return [names[index] for index in self.decide(threshold).tolist()]

    def knowing(self, labels: Sequence[str]) -> "Classes":
        """With further labels, which training never saw and so the model never gives."""
        padded = np.pad(self.probabilities, ((0, 0), (0, len(labels)))) if labels else self.probabilities
        return replace(self, labels=(*self.labels, *labels), probabilities=padded)


def is_empty(output: object) -> bool:
    if isinstance(output, str):
        return not output.strip()
    return output is None or (isinstance(output, list | dict) and not output)
