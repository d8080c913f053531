"""Synthetic populations. Each makes a candidate's scorer and a weaker baseline's on the same rows.

`ease` has a standard normal value for each row, which the rows of a group share.
"""

import numpy as np

from maatml.registry import Metric
from maatml.stats.scorers import Binary, Computed, Multiclass, Regression, Scores, Tally

ALARMS = Metric("alarms_per_hour", "lower", "exposure")


def binary(random, ease, prevalence=0.3, separation=1.5):
    target = random.random(len(ease)) < prevalence
    signal = (separation + 0.6 * ease) * (target - 0.5) + random.normal(size=len(ease))
    logits = separation * signal + np.log(prevalence / (1 - prevalence))
    return [Binary(target, 1 / (1 + np.exp(-z))) for z in (logits, logits + random.normal(size=len(ease)))]


def rare_and_easy(random, ease):
    return binary(random, ease, prevalence=0.1, separation=3)


def overconfident(random, ease):
    """Nearly certain of everything, and plainly wrong on one row in twenty."""
    target = random.random(len(ease)) < 0.5
    wrong = ease + random.normal(size=len(ease)) < -2.33
    logits = np.where(target ^ wrong, 5, -5) + random.normal(size=len(ease))
    return [Binary(target, 1 / (1 + np.exp(-z))) for z in (logits, logits + random.normal(0, 2, len(ease)))]


def multiclass(random, ease, shares=(0.4, 0.25, 0.2, 0.1, 0.05), separation=2):
    target = random.choice(len(shares), len(ease), p=shares)
    signal = np.eye(len(shares))[target] * (separation + 0.6 * ease)[:, None]
    logits = 1.5 * (signal + random.normal(size=signal.shape))
    odds = np.exp([logits, logits + random.normal(size=logits.shape)])
    return [Multiclass(target, each / each.sum(1, keepdims=True)) for each in odds]


def twenty_classes(random, ease):
    return multiclass(random, ease, shares=[0.05] * 20, separation=3)


def regression(random, ease, errors=None):
    target = ease + random.normal(size=len(ease))
    prediction = target + 0.3 * ease + (random.normal(0, 0.6, len(ease)) if errors is None else errors)
    return [Regression(target, p) for p in (prediction, prediction + random.normal(0, 0.4, len(ease)))]


def skewed_regression(random, ease):
    return regression(random, ease, errors=random.exponential(0.6, len(ease)))


def scores(random, ease):
    score = np.clip(1 + 0.1 * ease - random.exponential(0.2, len(ease)), 0, 1)
    return [Scores(score), Scores(score * np.where(random.random(len(ease)) < 0.1, 0.5, 1))]


def alarms(random, ease):
    hours = random.uniform(0.1, 1, len(ease))
    events = random.poisson(0.4 * hours * np.exp(0.7 * ease))
    return [Tally(ALARMS, k, hours) for k in (events, events + random.poisson(0.1 * hours))]


def plugin(random, ease):
    def scorer(seconds):
        def compute(rows):
            return {
                "mean_latency": seconds[rows].mean(),
                "median_latency": np.sort(seconds[rows])[len(rows) // 2],
            }

        return Computed(
            [Metric("mean_latency", "lower"), Metric("median_latency", "lower")], len(ease), compute
        )

    seconds = np.exp(0.3 * ease + random.normal(0, 0.5, len(ease)))
    return [scorer(seconds), scorer(seconds + random.exponential(0.2, len(ease)))]


POPULATIONS = (
    binary,
    rare_and_easy,
    overconfident,
    multiclass,
    twenty_classes,
    regression,
    skewed_regression,
    scores,
    alarms,
    plugin,
)
