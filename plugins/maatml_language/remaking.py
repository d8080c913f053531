"""Activations that the backward pass makes again: that takes no time, and keeping them takes room."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.nn import functional as F
from transformers.activations import ACT2FN

_RECIPE = "maatml_recipe"


def remade(make: Callable[..., Tensor], *parts: Tensor) -> Tensor:
    """`make(*parts)`, of which `remaking` keeps just the parts."""
    return _marked(make(*parts), make, parts)


def remake_activations(model: nn.Module) -> None:
    """A gated layer keeps both what goes into its SiLU and what comes out."""
    for module in model.modules():
        if type(module) is type(ACT2FN["silu"]):
            module.register_forward_hook(lambda _, parts, output: _marked(output, F.silu, parts))


def remaking() -> saved_tensors_hooks:
    return saved_tensors_hooks(_kept, lambda kept: kept if isinstance(kept, Tensor) else kept())


def _marked(tensor: Tensor, make: Callable[..., Tensor], parts: tuple[Tensor, ...]) -> Tensor:
    if tensor.requires_grad:
        setattr(tensor, _RECIPE, partial(make, *(part.detach() for part in parts)))
    return tensor


def _kept(tensor: Tensor) -> Tensor | Callable[[], Tensor]:
    is_as_made = hasattr(tensor, _RECIPE) and not tensor._version
    return getattr(tensor, _RECIPE) if is_as_made else tensor.detach()
