import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.engine.schedule import Schedule
from maatml.task import Training


@given(st.integers(1, 300), st.integers(1, 9), st.integers(0, 20), st.booleans())
def test_each_epoch_takes_every_row_once_wherever_it_is_resumed(rows, batch_size, done, padded):
    schedule = Schedule(Training(epochs=2, batch_size=batch_size), rows)
    lengths = [row * 7 % 13 for row in range(rows)] if padded else None
    draws = [taken.tolist() for _, taken in schedule.draws(0, lengths)]
    assert sorted(np.concatenate(draws[: len(draws) // 2])) == list(range(rows))
    assert sorted(np.concatenate(draws[len(draws) // 2 :])) == list(range(rows))
    assert 1 <= min(map(len, draws)) <= max(map(len, draws)) <= batch_size
    assert [taken.tolist() for _, taken in schedule.draws(done, lengths)] == draws[done:]


def test_steps_take_rows_of_like_length():
    lengths = np.arange(640) % 100
    draws = Schedule(Training(batch_size=8), 640).draws(0, lengths.tolist())
    assert np.mean([np.ptp(lengths[taken]) for _, taken in draws]) < 10


@given(st.integers(1, 200), st.integers(1, 6))
def test_checkpoints_are_spread_over_the_run(steps, keep):
    schedule = Schedule(Training(max_steps=steps, keep_checkpoints=keep), 10)
    assert sum(map(schedule.saves, range(1, steps + 1))) == min(keep, steps - 1)


@pytest.mark.parametrize(
    ("warmup", "rates"), [(0, [1, 0.75, 0.5, 0.25]), (0.5, [1 / 3, 2 / 3, 1, 0.5]), (1, [0.2, 0.4, 0.6, 0.8])]
)
def test_the_rate_rises_then_falls(warmup, rates):
    schedule = Schedule(Training(max_steps=4, warmup_ratio=warmup), 10)
    assert [schedule.rate(step) for step in (1, 2, 3, 4)] == pytest.approx(rates)


def test_a_fraction_of_an_epoch_is_exact():
    assert Schedule(Training(epochs=1.1, batch_size=1), 100).steps == 110


@pytest.mark.parametrize(
    ("training", "steps"),
    [({"epochs": 1}, [12]), ({"epochs": 2}, [16, 24]), ({"eval_steps": 5}, [5, 10, 12])],
)
def test_val_is_left_alone_while_the_training_rows_are_new(training, steps):
    schedule = Schedule(Training(**{"epochs": 1, "batch_size": 1, "keep_checkpoints": 2} | training), 12)
    assert list(filter(schedule.validates, range(1, schedule.steps + 1))) == steps
