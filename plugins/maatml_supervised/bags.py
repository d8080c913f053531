"""Rows as weighted bags of ids: the sparse input of a network's first layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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
        """The ids, offsets and weights that `embedding_bag` reads."""
        sizes = self.starts[rows + 1] - self.starts[rows]
        offsets = sizes.cumsum() - sizes
        places = np.repeat(self.starts[rows] - offsets, sizes) + np.arange(sizes.sum())
        ids, weights = torch.from_numpy(self.ids[places]), torch.from_numpy(self.weights[places])
        return ids.long(), torch.from_numpy(offsets), weights.float()
