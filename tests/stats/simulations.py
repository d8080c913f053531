"""Repeated samples with known truths. The tests run them briefly, and scripts/calibrate at length."""

from functools import cache
from itertools import product

import numpy as np

from maatml.stats import rate_interval
from maatml.stats.estimates import difference, estimate
from maatml.stats.power import rows_needed
from maatml.stats.sampling import Sampling, Uncertainty
from maatml.stats.scorers import Scores, Tally
from tests.stats.populations import ALARMS, alarms, binary, plugin, regression

RATE_GRID = list(product((5, 10, 30, 100), (0.7, 0.9, 0.97), (0, 0.1, 0.3, 0.6)))

# The number of groups, the rows in each, and whether rows carry sampling weights.
DESIGNS = {
    "30 rows": (30, 1, False),
    "300 rows": (300, 1, False),
    "100 weighted": (100, 1, True),
    "8 groups": (8, 20, False),
    "40 groups": (40, 10, False),
}

UNDERPOWERED = (
    (binary, "accuracy", "30 rows"),
    (binary, "accuracy", "8 groups"),
    (binary, "accuracy", "40 groups"),
    (binary, "auroc", "30 rows"),
    (binary, "auroc", "300 rows"),
    (regression, "rmse", "30 rows"),
    (regression, "rmse", "300 rows"),
    (alarms, "alarms_per_hour", "300 rows"),
)


def grouped_counts(groups, rate, correlation, trials):
    """k and n, a row for each trial: groups of about 20 rows, with beta-distributed rates."""
    random = np.random.default_rng([groups, round(rate * 100), round(correlation * 100)])
    n = np.maximum(random.lognormal(np.log(20) - 0.18, 0.6, (trials, groups)).round(), 1).astype(int)
    if correlation:
        strength = 1 / correlation - 1
        rate = random.beta(rate * strength, (1 - rate) * strength, n.shape)
    return random.binomial(n, rate), n


def floors(k, n):
    return np.array([rate_interval(*counts)[0] for counts in zip(k, n, strict=True)])


def reference_floors(k, n):
    """The small-sample guard alone, written apart from the package's."""
    from scipy.special import stdtrit

    groups, rows = n.shape[1], n.sum(1)
    rate = k.sum(1) / rows
    left_out = (k.sum(1)[:, None] - k) / (rows[:, None] - n)
    effect = np.maximum((groups - 1) * left_out.var(1) * rows / np.maximum(rate * (1 - rate), 1e-12), 1)
    weight = 1 / (1 + np.where(rate >= 0.5, (k < n).sum(1), (k > 0).sum(1)))
    size = rows / (effect ** (1 - weight) * ((n**2).sum(1) / rows) ** weight)
    t = stdtrit(groups - 1, 0.975)
    reach = t * np.sqrt(rate * (1 - rate) / size + t**2 / (4 * size**2))
    return (rate + t**2 / (2 * size) - reach) / (1 + t**2 / size)


def ceilings_exceeded(groups, events, shape, trials):
    """How often the true event rate is over the upper bound, when groups' own rates are gamma-distributed."""
    random, rate = np.random.default_rng(3), events / groups
    hours = random.lognormal(-0.18, 0.6, (trials, groups))
    counts = random.poisson(rate * hours * random.gamma(shape, 1 / shape, hours.shape))
    scorers = (Tally(ALARMS, k, n) for k, n in zip(counts, hours, strict=True))
    return np.mean(
        [estimate(s, Sampling(), Uncertainty(min_rows=1))[ALARMS.name].upper < rate for s in scorers]
    )


def cohort(trials):
    """The mean error, coverage and width from 100 of 200 runs of 50 tasks, with every hard run selected."""
    random, found = np.random.default_rng(4), []
    for _ in range(trials):
        chance = np.repeat(random.beta(0.63, 0.87, 50), 4)  # The mean is 0.42.
        success, hard = random.random(200) < chance, random.random(200) < 0.3 * (1 - chance)
        rows = np.append(np.flatnonzero(hard), random.choice(np.flatnonzero(~hard), 100 - hard.sum(), False))
        sampling = Sampling(np.where(hard[rows], 1, (~hard).sum() / (100 - hard.sum())), rows // 4)
        score = estimate(Scores(success[rows]), sampling, Uncertainty())["mean_score"]
        found.append((score.value - 0.42, score.lower <= 0.42 <= score.upper, score.upper - score.lower))
    return np.mean(found, axis=0)


def measured(models, sampling, uncertainty, paired):
    return (
        difference(*models, sampling, uncertainty) if paired else estimate(models[0], sampling, uncertainty)
    )


@cache
def truth(population, paired):
    random = np.random.default_rng(0)
    return measured(population(random, random.normal(size=300_000)), Sampling(), None, paired)


def coverage(population, design, trials, paired=False):
    """For each metric, the share of the intervals given that hold its true value."""
    groups, size, weighted = DESIGNS[design]
    random = np.random.default_rng(1)
    uncertainty = Uncertainty(resamples=200 if population is plugin else 1000)
    held = {name: [] for name in truth(population, paired)}
    for _ in range(trials):
        ease, weights = np.repeat(random.normal(size=groups), size), None
        if weighted:
            # Hard rows are sampled four times as often as easy ones.
            hard = random.random(groups) < 0.8
            ease, weights = np.abs(ease) * np.where(hard, -1, 1), np.where(hard, 1, 4)
        sampling = Sampling(weights, np.repeat(np.arange(groups), size))
        for name, found in measured(population(random, ease), sampling, uncertainty, paired).items():
            if found.lower is not None:
                held[name].append(found.lower <= truth(population, paired)[name].value <= found.upper)
    return {name: np.mean(outcomes) for name, outcomes in held.items()}


def settled(population, metric, design, trials, paired=False):
    """The lower bound's reach once the rows asked for are in, over the reach that they were to bring."""
    groups, size, _ = DESIGNS[design]
    random = np.random.default_rng(2)

    def sample(count):
        models = population(random, np.repeat(random.normal(size=count), size))
        sampling = Sampling(clusters=np.repeat(np.arange(count), size))
        return measured(models, sampling, Uncertainty(), paired)[metric]

    kind = (
        "other"
        if paired
        else next(m.kind for m in population(random, np.zeros(1))[0].metrics if m.name == metric)
    )
    ratios = []
    for _ in range(trials):
        first = sample(groups)
        limit = (first.value + first.lower) / 2
        second = sample(groups + rows_needed(first.value, first.lower, first.upper, limit, groups, kind=kind))
        ratios.append((second.value - second.lower) / (first.value - limit))
    return float(np.median(ratios))
