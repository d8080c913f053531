"""The predictor of both families."""

from collections.abc import Sequence
from pathlib import Path

from maatml.registry import Decoding, Predictions, Predictor, Row

_PADDED_BATCH_ROWS = 32


class SupervisedPredictor(Predictor):
    def load(self, weights: Path, device: str) -> None:
        from maatml_supervised.network import Network

        self.device = device
        self.network = Network.load(self.task, weights).to(device)

    def predict(self, rows: Sequence[Row], decoding: Decoding) -> Predictions:
        import torch

        inputs, design = self.network.encode(rows), self.network.design
        lengths = inputs.lengths
        order = torch.tensor(lengths).argsort(stable=True) if lengths else torch.arange(len(rows))
        size = decoding.batch_size or (_PADDED_BATCH_ROWS if lengths else len(rows))
        with torch.inference_mode():
            scores = torch.empty(len(rows), design.target.width)
            for part in torch.split(order, size):
                batch = [[tensor.to(self.device) for tensor in read] for read in inputs.take(part.numpy())]
                scores[part] = self.network(batch).cpu()
            return design.target.answers(scores * design.sharpness, inputs.flags)
