"""Metrics of hard decisions. Each takes one row's counts, or the totals at every cut of a sweep, alike."""

import numpy as np

from maatml.stats.sampling import Floats, Ints, share, sums
from maatml.stats.statistic import Ratio, Statistic


def binary_ratio(name: str, hits: Floats, alarms: Floats, positives: Floats, negatives: Floats) -> Ratio:
    """`hits` are the positives that were flagged, and `alarms` the negatives."""
    match name:
        case "accuracy":
            return Ratio(hits + negatives - alarms, positives + negatives)
        case "precision":
            return Ratio(hits, hits + alarms)
        case "recall":
            return Ratio(hits, positives)
        case "false_positive_rate":
            return Ratio(alarms, negatives)
        case "f1":
            return Ratio(hits, (positives + alarms) * positives.any(), harmonic=True)
    raise KeyError(name)


def multiclass_ratio(name: str, correct: Floats, answered: Floats, asked: Floats) -> Ratio:
    match name:
        case "accuracy":
            return Ratio(correct, asked)
        case "coverage":
            return Ratio(answered, asked)
        case "selective_accuracy":
            return Ratio(correct, answered)
    raise KeyError(name)


def class_f1(hits: Floats, claimed: Floats, support: Floats) -> Floats:
    return share(2 * hits, claimed + support)


def class_importance(name: str, claimed: Floats, support: Floats) -> Floats:
    """How much a class counts in `macro_f1` (once, if it is ever a target or an answer) or `weighted_f1`."""
    return (claimed + support > 0).astype(np.float64) if name == "macro_f1" else support


def averaged_f1(name: str, target: Ints, predicted: Ints, weights: Floats) -> Statistic:
    """A negative prediction is an abstention: a miss for the row's class, and a claim for none."""
    classes = int(max(target.max(), predicted.max())) + 1
    correct, answered = weights * (predicted == target), weights * (predicted >= 0)
    answer = np.maximum(predicted, 0)
    support, claimed = sums(target, weights, classes), sums(answer, answered, classes)
    f1 = class_f1(sums(target, correct, classes), claimed, support)
    importance = class_importance(name, claimed, support)
    value = float((importance * f1).sum() / importance.sum())
    importance = importance / importance.sum()

    # A row counts toward its own class and, if wrong, toward the class that it claims.
    size = claimed + support
    own, other = share(weights + correct, size[target]), share(answered - correct, size[answer])
    own_mass, other_mass = importance[target] * own, importance[answer] * other
    own_pull, other_pull = own_mass * ((predicted == target) - f1[target]), -other_mass * f1[answer]
    # A row that is much of a small class drags that class's F1 toward itself, hiding part of its pull.
    influence = share(own_pull, np.sqrt(1 - own)) + share(other_pull, np.sqrt(1 - other))
    if name == "weighted_f1":
        influence += weights * (f1[target] - value) / support.sum()
    # Each F1 is a ratio, and falls a little short on average. Over many small classes that adds up.
    smallness = share(own_mass * weights, size[target]) + share(other_mass * weights, size[answer])
    shortfall = value * (1 - value) * float(smallness.sum())
    return Statistic(value, influence, own_mass + other_mass, bias=lambda design: (-shortfall, 0.0))
