"""Families that train for real, and then answer with a column of the row. They make a verdict predictable."""

import json

from maatml.registry import Predictions, Predictor, Training, register_architecture, register_predictor


class EchoTraining(Training):
    max_steps: int | None = 2
    column: str = "good"
    columns_by_step: tuple[str, ...] = ()
    crash_on_seeds: tuple[int, ...] = ()


def build(task, rows):
    import torch
    from safetensors.torch import save_file

    from maatml.engine.learner import Learner

    training = task.training
    if training.seed in training.crash_on_seeds:
        raise RuntimeError("this seed crashes")

    class Echo(Learner):
        saves = 0

        def __init__(self):
            super().__init__(task)
            self.level = torch.nn.Parameter(torch.rand(1))

        def collate(self, encoded, indices):
            return torch.ones(len(indices))

        def loss(self, batch):
            return ((batch - self.level) ** 2).mean()

        def save(self, folder):
            column = (training.columns_by_step[self.saves :] or [training.column])[0]
            self.saves += 1
            save_file({"level": self.level.detach()}, folder / "model.safetensors")
            (folder / "column.json").write_text(json.dumps(column))

    return Echo()


register_architecture("echo", kind="classification", training=EchoTraining)(build)
register_architecture("echo_number", kind="regression", training=EchoTraining)(build)
register_architecture("echo_output", training=EchoTraining)(build)


@register_predictor("echo_output")
@register_predictor("echo_number")
class EchoOutput(Predictor):
    def load(self, weights, device):
        self.column = json.loads((weights / "column.json").read_text())

    def predict(self, rows, decoding):
        return Predictions([row.get(self.column) for row in rows])


@register_predictor("echo")
class Echo(EchoOutput):
    def predict(self, rows, decoding):
        scores = [row.get(self.column, float("nan")) for row in rows]
        return Predictions([[1 - score, score] for score in scores], ("no", "yes"))
