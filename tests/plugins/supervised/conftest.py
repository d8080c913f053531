from dataclasses import dataclass

import numpy as np
import pytest

from maatml.engine.job import Fitted, Job
from maatml.engine.prediction import predict
from maatml.engine.training import fit
from maatml.plan.execution import Logger, Trainer
from maatml.plan.plugins import load_plugins
from maatml.registry import Decoding, Predictor, Task, as_text


@dataclass
class Model:
    predictor: Predictor
    fitted: Fitted

    @property
    def folder(self):
        return self.fitted.candidates[-1]

    def predict(self, rows, batch_size=None):
        chunks = []
        questions = [self.predictor.task.question(row) for row in rows]
        predict(self.predictor, self.folder, questions, Decoding(batch_size=batch_size), "cpu", chunks.append)
        [chunk] = chunks
        return chunk

    def accuracy(self, rows):
        answers = self.predict(rows)
        chosen = np.array(answers.labels)[answers.outputs.argmax(1)]
        return np.mean(chosen == [as_text(row["y"]) for row in rows])


@pytest.fixture
def train(tmp_path):
    """Trains on rows whose target is `y` and whose text, if any, is `text`."""

    def train(rows, *, family="classifier", val=(), features=(), base_model=None, name="run", **training):
        registry = load_plugins()
        architecture = registry.architectures[family]
        task = Task(architecture.training(**training), "y", "text", tuple(features), base_model)
        fitted = fit(Job(architecture, task, rows, val, tmp_path / name, Trainer(device="cpu"), Logger()))
        return Model(registry.predictors[architecture.predictor](task), fitted)

    return train
