"""Models that are done with. Their Trainer refers to itself, so only the garbage collector frees them."""

import gc
from weakref import WeakSet

from torch import nn

_WORTH_A_COLLECTION = 32 << 20
_large: WeakSet[nn.Module] = WeakSet()


def note_if_large(model: nn.Module) -> None:
    if sum(weights.nbytes for weights in model.parameters()) > _WORTH_A_COLLECTION:
        _large.add(model)


def clear_leftovers() -> None:
    """Before another model is loaded. A collection takes longer than a small one does to train."""
    if _large:
        gc.collect()
