"""Rows as weighted bags of ids: the sparse input of a network's first layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

Array = NDArray[Any]


@dataclass(frozen=True)
class Bags:
    """Row `i` holds `ids[starts[i] : starts[i + 1]]`."""

    starts: Array
    ids: Array
    weights: Array

    @classmethod
    def of(cls, sizes: Sequence[Array], ids: Sequence[Array], weights: Sequence[Array]) -> Self:
        """Join consecutive runs of rows."""
        return cls(np.concatenate([[0], *sizes]).cumsum(), np.concatenate(ids), np.concatenate(weights))

    def take(self, rows: Array) -> tuple[Tensor, Tensor, Tensor]:
        sizes = self.starts[rows + 1] - self.starts[rows]
        offsets = sizes.cumsum() - sizes
        places = np.repeat(self.starts[rows] - offsets, sizes) + np.arange(sizes.sum())
        ids, weights = torch.from_numpy(self.ids[places]), torch.from_numpy(self.weights[places])
        return ids.long(), torch.from_numpy(offsets), weights.float()


class BagLayer(nn.Module):
    def __init__(self, ids: int, width: int, dropout: float) -> None:
        super().__init__()
        # Zeros, so that an id which training has hardly met adds no noise.
        self.table = nn.Parameter(torch.zeros(max(ids, 1), width))
        self.dropout = dropout

    def forward(self, ids: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
        weights = F.dropout(weights, self.dropout, self.training)
        return F.embedding_bag(ids, self.table, offsets, mode="sum", per_sample_weights=weights)
