"""The network that both families train: readers of text and columns, under a head."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from maatml.registry import Row, Settings, Task, as_text
from maatml_supervised.bags import Array, Bags
from maatml_supervised.columns import Column
from maatml_supervised.encoder import EncoderReader, Tokens
from maatml_supervised.ngrams import Ngrams
from maatml_supervised.readers import Cells, ColumnReader, NgramReader
from maatml_supervised.settings import SupervisedTraining
from maatml_supervised.targets import Classes, Quantity

_DESIGN = "network.json"
_WEIGHTS = "network.safetensors"
_RIDGE = 12.0
_ROWS_OF_GRACE = 250
"""Added to the number of rows, so that even a tiny table can show a clean interaction."""
_TEXT_HEAD_LENGTH = 3.0


class Design(Settings):
    """What training learnt of the rows, apart from weights."""

    target: Classes | Quantity
    columns: tuple[Column, ...]
    sharpness: float = 1
    """The calibration: it multiplies the network's scores."""


@dataclass(frozen=True)
class Inputs:
    text: Bags | Tokens | None
    cells: Cells | None

    def take(self, rows: Sequence[int] | Array) -> list[tuple[Tensor, ...]]:
        return [part.take(np.asarray(rows)) for part in (self.text, self.cells) if part]

    @property
    def lengths(self) -> list[int] | None:
        return [len(row) for row in self.text.rows] if isinstance(self.text, Tokens) else None

    @property
    def flags(self) -> dict[str, list[bool]]:
        truncated = {"input_truncated": self.text.truncated} if isinstance(self.text, Tokens) else {}
        return truncated | ({"unfamiliar_cell": self.cells.unfamiliar.tolist()} if self.cells else {})


def texts(task: Task[Any], rows: Sequence[Row]) -> list[str]:
    return [as_text(row.get(task.request_field or "")) or "" for row in rows]


class Network(nn.Module):
    def __init__(
        self, task: Task[SupervisedTraining], design: Design, text: NgramReader | EncoderReader | None
    ) -> None:
        super().__init__()
        self.task, self.design, self.text = task, design, text
        hidden, dropout = task.training.hidden_size, task.training.dropout
        self.columns = ColumnReader(design.columns, hidden) if design.columns else None
        width = sum(reader.width for reader in (self.text, self.columns) if reader)
        self.dropout = nn.Dropout(dropout)
        self.direct = nn.Linear(width, design.target.width)
        self.interactions = self.columns and nn.Sequential(
            nn.ReLU(),
            nn.Linear(width, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, design.target.width),
        )

    def encode(self, rows: Sequence[Row]) -> Inputs:
        return Inputs(
            self.text.encode(texts(self.task, rows)) if self.text else None,
            self.columns.encode(rows) if self.columns else None,
        )

    def forward(self, batch: Sequence[tuple[Tensor, ...]]) -> Tensor:
        readers = [reader for reader in (self.text, self.columns) if reader]
        read = self.dropout(
            torch.cat([reader(*part) for reader, part in zip(readers, batch, strict=True)], 1)
        )
        scores = F.linear(read, self._direct_weights(), self.direct.bias)
        return (scores + self.interactions(read) if self.interactions else scores).float()

    def _direct_weights(self) -> Tensor:
        if not isinstance(self.text, NgramReader):
            return self.direct.weight
        # At a fixed length these cannot grow to dodge the n-grams' penalty, or shrink with them to nothing.
        text, rest = self.direct.weight.tensor_split([self.text.width], 1)
        return torch.cat([_TEXT_HEAD_LENGTH * F.normalize(text), rest], 1)

    def column_penalty(self, rows: int) -> Tensor | None:
        if not (self.columns and self.interactions):
            return None
        layers: list[Tensor] = [weights for weights in self.interactions.parameters() if weights.ndim > 1]
        layers.append(self.direct.weight[:, -self.columns.width :])
        ridge = _RIDGE * sum(weights.square().sum() for weights in layers)
        rows += _ROWS_OF_GRACE
        return self.columns.reliance() / math.sqrt(rows) + ridge / rows

    def save(self, folder: Path) -> None:
        (folder / _DESIGN).write_text(self.design.model_dump_json(), "utf-8")
        weights = self.state_dict()
        if isinstance(self.text, EncoderReader):
            self.text.save(folder)
            weights = {name: tensor for name, tensor in weights.items() if not name.startswith("text.")}
        elif self.text:
            weights["text.table"] = weights["text.table"].half()  # It is nearly all of the file.
        save_file(weights, folder / _WEIGHTS)

    @classmethod
    def load(cls, task: Task[SupervisedTraining], folder: Path) -> Self:
        weights = load_file(folder / _WEIGHTS)
        text: NgramReader | EncoderReader | None = None
        if task.base_model:
            text = EncoderReader.load(folder, task.training.max_input_tokens)
            weights |= text.state_dict(prefix="text.")
        elif "text.table" in weights:
            ngrams = Ngrams(weights["text.buckets"].numpy(), weights["text.rarity"].numpy())
            text = NgramReader(ngrams, weights["text.table"].shape[1], task.training.ngram_dropout)
        network = cls(task, Design.model_validate_json((folder / _DESIGN).read_bytes()), text)
        network.load_state_dict(weights)
        return network.eval()
