"""The metrics at every threshold, from one sort."""

import numpy as np
from numpy.typing import ArrayLike

from maatml.stats import decisions
from maatml.stats.sampling import Design, Floats, Ints, Sampling, share, sums
from maatml.stats.scorers import Binary, Multiclass
from maatml.stats.statistic import Ratio


def sweep(scorer: Binary | Multiclass, weights: ArrayLike | None = None) -> tuple[Floats, dict[str, Floats]]:
    """Every distinct score in rising order, and each metric with that score as the threshold, or NaN."""
    weight = Design(Sampling(weights), scorer.rows).weights
    score = scorer.probability if isinstance(scorer, Binary) else scorer.confidence
    thresholds, levels = np.unique(score, return_inverse=True)
    if isinstance(scorer, Binary):
        hits, alarms = (_from_each_cut(levels, weight * (scorer.target == label)) for label in (1, 0))
        totals = hits, alarms, _at_lowest_cut(hits), _at_lowest_cut(alarms)
        names = ("accuracy", "precision", "recall", "f1", "false_positive_rate")
        return thresholds, {name: _values(decisions.binary_ratio(name, *totals)) for name in names}
    correct = _from_each_cut(levels, weight * (scorer.choice == scorer.target))
    answered = _from_each_cut(levels, weight)
    rates = {
        name: _values(decisions.multiclass_ratio(name, correct, answered, _at_lowest_cut(answered)))
        for name in ("accuracy", "coverage", "selective_accuracy")
    }
    return thresholds, rates | _averaged_f1(scorer, levels, weight)


def _values(ratio: Ratio) -> Floats:
    return share(*ratio.terms(ratio.k, ratio.n), np.nan)


def _from_each_cut(levels: Ints, values: Floats) -> Floats:
    """The total over the rows at or above each level."""
    return np.cumsum(sums(levels, values)[::-1])[::-1]


def _at_lowest_cut(totals: Floats) -> Floats:
    return np.repeat(totals[:1], len(totals))


def _averaged_f1(scorer: Multiclass, levels: Ints, weight: Floats) -> dict[str, Floats]:
    """Lowering the cut past a row changes the F1 of the one class that it claims, so the changes add up."""
    support = sums(scorer.target, weight, scorer.probabilities.shape[1])
    order = np.argsort(scorer.choice * scorer.rows - levels)
    claims = np.split(order, np.cumsum(np.bincount(scorer.choice))[:-1])
    found = {}
    for name in ("macro_f1", "weighted_f1"):
        gained, counted = np.zeros(scorer.rows), np.zeros(scorer.rows)
        for label, rows in enumerate(claims):
            claimed = np.append(0.0, np.cumsum(weight[rows]))
            hits = np.append(0.0, np.cumsum(weight[rows] * (scorer.target[rows] == label)))
            own = np.full(len(claimed), support[label])
            importance = decisions.class_importance(name, claimed, own)
            gained[rows] = np.diff(importance * decisions.class_f1(hits, claimed, own))
            counted[rows] = np.diff(importance)
        unanswered = decisions.class_importance(name, np.zeros_like(support), support).sum()
        found[name] = share(
            _from_each_cut(levels, gained), unanswered + _from_each_cut(levels, counted), np.nan
        )
    return found
