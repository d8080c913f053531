"""Tensors that the backward pass makes again: that takes no time, and keeping them takes room."""

from collections.abc import Callable
from functools import partial

from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks

_RECIPE = "maatml_recipe"


def remade(make: Callable[..., Tensor], *parts: Tensor) -> Tensor:
    """`make(*parts)`, of which `remaking` keeps just the parts."""
    tensor = make(*parts)
    if tensor.requires_grad:
        setattr(tensor, _RECIPE, partial(make, *(part.detach() for part in parts)))
    return tensor


def remaking() -> saved_tensors_hooks:
    return saved_tensors_hooks(_kept, lambda kept: kept if isinstance(kept, Tensor) else kept())


def _kept(tensor: Tensor) -> Tensor | Callable[[], Tensor]:
    is_as_made = hasattr(tensor, _RECIPE) and not tensor._version
    return getattr(tensor, _RECIPE) if is_as_made else tensor.detach()
