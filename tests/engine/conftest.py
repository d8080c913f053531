from pathlib import Path

import pytest

from maatml.engine.job import Job
from maatml.plan.execution import Logger, Trainer
from maatml.plan.plugins import load_plugins
from maatml.task import Task

PLUGINS = (Path(__file__).with_name("toy.py"),)
ROWS = [{"x": number / 10, "y": number / 5 - 1, "units": 1.0 + number % 4} for number in range(30)]


@pytest.fixture
def job(tmp_path):
    """Makes a job of 6 steps an epoch, for 3 epochs, in the named folder."""

    def make(name="run", *, rows=23, val=7, devices=1, device="cpu", logger="csv", **training):
        toy = load_plugins(PLUGINS).architectures["toy"]
        task = Task(toy.training(**{"batch_size": 4, "learning_rate": 0.05, **training}), "y")
        trainer = Trainer(device=device, devices=devices)
        return Job(
            toy, task, ROWS[:rows], ROWS[-7:][:val], tmp_path / name, trainer, Logger(kind=logger), PLUGINS
        )

    return make
