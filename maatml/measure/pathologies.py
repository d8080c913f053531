"""Signs that a model does not work at all, whatever its metrics say."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maatml.measure.answers import ABSTAINED, Classes, is_empty
from maatml.measure.outcomes import Array, Outcomes
from maatml.records.reports import Pathology

NEVER_FIRES, IDENTICAL_OUTPUT, ONE_CLASS = BUILT_IN = ("never_fires", "identical_output", "one_class")

# Batches of different shapes round differently, so a constant model's numbers may differ this much.
_FLOAT_NOISE = 1e-6


def find_pathologies(outcomes: Outcomes) -> tuple[Pathology, ...]:
    found = dict(outcomes.pathologies)
    prediction, target = outcomes.prediction, outcomes.target
    if prediction is not None and target is not None and len(outcomes) > 1:
        if np.ptp(target) and np.allclose(prediction, prediction[0], rtol=_FLOAT_NOISE, atol=0):
            found[IDENTICAL_OUTPUT] = _identical(len(outcomes))
        if outcomes.labels:
            found |= _of_classes(outcomes, prediction, target)
    return tuple(Pathology(name=name, detail=detail) for name, detail in found.items())


def output_pathologies(outputs: Sequence[Any], targets: Sequence[Any]) -> dict[str, str]:
    """Those of free-form outputs, found while the payload is still at hand."""
    found = {}
    if all(map(is_empty, outputs)) and not all(map(is_empty, targets)):
        found[NEVER_FIRES] = f"all {len(outputs):,} outputs are empty"
    if all(output == outputs[0] for output in outputs) and any(target != targets[0] for target in targets):
        found[IDENTICAL_OUTPUT] = _identical(len(outputs))
    return found


def _identical(rows: int) -> str:
    return f"all {rows:,} rows got the same output, though their targets differ"


def _of_classes(outcomes: Outcomes, prediction: Array, target: Array) -> dict[str, str]:
    is_decided = prediction.dtype.kind == "i"
    decided = prediction if is_decided else Classes(outcomes.labels, prediction).decide(outcomes.threshold)
    answered = np.unique(decided[decided != ABSTAINED])
    found = {}
    if not len(answered):
        found[NEVER_FIRES] = "the model abstained on every row"
    elif outcomes.task == "binary" and target.any() and not decided.any():
        found[NEVER_FIRES] = f"no row was called '{outcomes.labels[1]}'"
    if len(answered) == 1 and np.ptp(target):
        found[ONE_CLASS] = f"every answer was '{outcomes.labels[answered[0]]}'"
    return found
