"""The layout of a generation step: new tokens attend to one shared prefix and to their own rows so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maatml_language.attention import Grid

Memory = dict[nn.Module, list[Tensor]]
"""Each layer's keys and values, as (row, head, position, feature)."""

_GROWTH = 16


@dataclass
class Cache:
    prefix: Memory = field(default_factory=dict)
    own: Memory = field(default_factory=dict)

    def begin_step(self, held: Sequence[int], new: Sequence[int], device: torch.device) -> None:
        """Each row holds `held` tokens and brings `new` ones, which overwrite any rejected draft."""
        self._grid = grid = Grid(new, device)
        self._length = max(map(sum, zip(held, new, strict=True)))
        places = torch.tensor(held, device=device)[:, None] + torch.arange(grid.width, device=device)
        self._rows, self.places = grid.cells // grid.width, places.flatten()[grid.cells]
        self._future = (torch.arange(self._length, device=device) > places[..., None])[:, None, :, None]

    def keep(self, rows: Sequence[int]) -> None:
        for states in self.own.values():
            states[:] = [state[list(rows)] for state in states]

    def as_prefix(self, length: int) -> Memory:
        return {layer: [state[0, :, :length] for state in states] for layer, states in self.own.items()}

    def attend(self, layer: nn.Module, states: Sequence[Tensor], scale: float, _dropout: float) -> Tensor:
        keys, values = self._remember(layer, states[1:])
        queries = self._grid.spread(states[0] * scale, keys.shape[1])
        scores = queries @ keys.mT
        torch.unflatten(scores, 2, (self._grid.width, -1)).masked_fill_(self._future, -torch.inf)
        if not self.prefix:
            return self._grid.collect(scores.softmax(-1) @ values)
        # einsum multiplies all rows by the prefix at once, where `@` would copy it for each.
        shared_keys, shared_values = self.prefix[layer]
        shared = torch.einsum("rhqf,hpf->rhqp", queries, shared_keys)
        weights = torch.cat([shared, scores], -1).softmax(-1)
        shared, own = torch.split(weights, [shared.shape[-1], self._length], -1)
        return self._grid.collect(torch.einsum("rhqp,hpf->rhqf", shared, shared_values) + own @ values)

    def _remember(self, layer: nn.Module, new: Sequence[Tensor]) -> list[Tensor]:
        if layer not in self.own:
            self.own[layer] = [it.new_zeros(self._grid.rows, it.shape[1], 0, it.shape[2]) for it in new]
        states = self.own[layer]
        if (lacking := self._length - states[0].shape[2]) > 0:
            states[:] = [F.pad(state, (0, 0, 0, lacking + _GROWTH + self._length // 8)) for state in states]
        for state, tokens in zip(states, new, strict=True):
            state[self._rows, :, self.places] = tokens
        return [state[:, :, : self._length] for state in states]
