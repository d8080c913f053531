"""Short runs of the simulations in scripts/calibrate, with margins for their sampling error."""

import numpy as np
import pytest

from tests.stats import populations, simulations


def test_floors_on_grouped_rows_hold():
    exceeded = []
    for groups, rate, correlation in simulations.RATE_GRID:
        counts = simulations.grouped_counts(groups, rate, correlation, trials=1000)
        floors = simulations.floors(*counts)
        exceeded.append(np.mean(floors > rate))
        assert floors.mean() >= simulations.reference_floors(*counts).mean() - 0.01
    assert max(exceeded) <= 0.07
    assert np.mean(exceeded) <= 0.025


@pytest.mark.parametrize("paired", [False, True], ids=["alone", "paired"])
@pytest.mark.parametrize("population", populations.POPULATIONS)
def test_intervals_cover(population, paired):
    trials = 20 if population is populations.plugin else 50
    designs = [simulations.coverage(population, design, trials, paired) for design in simulations.DESIGNS]
    for metric in designs[0]:
        assert np.mean([covered[metric] for covered in designs]) >= 0.91, metric


def test_ceilings_on_bursts_hold():
    assert simulations.ceilings_exceeded(groups=30, events=100, shape=0.5, trials=1000) <= 0.05


def test_a_cohort_that_saturates_hard_runs_is_unbiased_and_tight():
    error, covered, width = simulations.cohort(trials=200)
    assert abs(error) <= 0.02
    assert covered >= 0.9
    assert width <= 0.35


@pytest.mark.parametrize("paired", [False, True], ids=["alone", "paired"])
@pytest.mark.parametrize("case", simulations.UNDERPOWERED, ids=lambda case: f"{case[1]}, {case[2]}")
def test_the_rows_asked_for_settle_the_rule(case, paired):
    assert 0.5 < simulations.settled(*case, trials=15, paired=paired) < 1.2
