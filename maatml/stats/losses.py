"""Metrics of how far probabilities and numbers fall from the truth."""

from dataclasses import replace
from math import exp, inf, log, pi, sqrt

import numpy as np

from maatml.stats.sampling import Design, Floats, Interval, sums
from maatml.stats.statistic import NON_NEGATIVE, Statistic, constant, mean

CALIBRATION_BINS = 10
_EPSILON = float(np.finfo(np.float64).eps)


def log_loss(of_truth: Floats, weights: Floats) -> Statistic:
    """From the probability that each row's true class was given."""
    losses = -np.log(np.clip(of_truth, _EPSILON, 1 - _EPSILON))
    # A surprise too rare to have been seen in n rows costs a calibrated model about log n.
    return mean(losses, weights, NON_NEGATIVE, (0.0, max(float(losses.max()), log(len(losses)))))


def calibration_error(claimed: Floats, happened: Floats, weights: Floats) -> Statistic:
    """The mean gap between probability and frequency, over equal bins that hold their lower edge."""
    bins = np.clip((claimed * CALIBRATION_BINS).astype(np.intp), 0, CALIBRATION_BINS - 1)
    gaps = happened - claimed
    terms = gaps * weights / weights.sum()
    totals = sums(bins, terms, CALIBRATION_BINS)

    def bias(design: Design) -> Interval:
        """A bin with no real gap still shows one, the size of its noise."""
        variances = sums(bins, np.square(terms), CALIBRATION_BINS)
        if design.clusters is not None:
            groups = int(design.clusters.max()) + 1
            cells = sums(design.clusters * CALIBRATION_BINS + bins, terms, groups * CALIBRATION_BINS)
            variances = np.maximum(variances, groups * cells.reshape(groups, -1).var(axis=0))
        noise = np.sqrt(variances)
        return 0.0, sqrt(2 / pi) * float(noise[np.abs(totals) <= 2 * noise].sum())

    return replace(mean(np.where(totals < 0, -1.0, 1.0)[bins] * gaps, weights), bias=bias)


def mae(target: Floats, prediction: Floats, weights: Floats) -> Statistic:
    errors = np.abs(prediction - target)
    return mean(errors, weights, NON_NEGATIVE, (0.0, _worst(errors, target)))


def rmse(target: Floats, prediction: Floats, weights: Floats) -> Statistic:
    errors = np.abs(prediction - target)
    squared = mean(np.square(errors), weights)
    value = sqrt(squared.value)
    influence = squared.influence / (2 * value or 1)
    return Statistic(value, influence, weights, NON_NEGATIVE, (0.0, _worst(errors, target)), _squared_step)


def r2(target: Floats, prediction: Floats, weights: Floats) -> Statistic | None:
    if constant(target[weights > 0]):
        return None
    residual = mean(np.square(prediction - target), weights)
    spread = mean(np.square(target - mean(target, weights).value), weights)
    if not spread.value:
        return None
    unexplained = residual.value / spread.value
    influence = (unexplained * spread.influence - residual.influence) / spread.value
    value = 1 - unexplained
    worst = _worst(np.abs(prediction - target), target)
    extremes = (1 - worst * worst / spread.value, 1.0)
    return Statistic(value, influence, weights, (-inf, 1.0), extremes, _unexplained_step)


def mean_score(scores: Floats, weights: Floats) -> Statistic:
    low, high = float(scores.min()), float(scores.max())
    if low >= 0 and high <= 1:
        return mean(scores, weights)
    margin = abs(low) if low == high else 0.0
    return mean(scores, weights, (-inf, inf), (low - margin, high + margin))


def _worst(errors: Floats, target: Floats) -> float:
    """The largest error seen. Where all are alike, an unseen row may be off by the target's spread more."""
    spread = 1.0 if constant(target) else float(target.std())
    return float(errors.max()) + (spread if np.ptp(errors) <= 1e-12 * spread else 0.0)


def _squared_step(value: float, distance: float) -> float:
    return sqrt(max(value * value + 2 * value * distance, 0))


def _unexplained_step(value: float, distance: float) -> float:
    return 1 - (1 - value) * exp(min(-distance / (1 - value), 50)) if value < 1 else value
