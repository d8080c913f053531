"""fp32 linear layers through oneDNN. torch gives them to MKL, which leaves AVX-512 unused on AMD."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn


def use_onednn(model: nn.Module) -> None:
    if torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = _Linear


def narrow_frozen_weights(model: nn.Module) -> None:
    """Most models are published in bf16. Kept so between products, their weights take half the room."""
    tied = shared_weights(model)
    for module in model.modules():
        if type(module) is _Linear and (weight := module.weight).is_cpu and weight.dtype == torch.float32:
            if weight.requires_grad or weight.data_ptr() in tied:
                continue
            if (narrow := weight.bfloat16()).float().equal(weight):
                weight.data, module.__class__ = narrow, _NarrowLinear


def shared_weights(model: nn.Module) -> set[int]:
    """The addresses of the weights that several layers use."""
    uses = Counter(weights.data_ptr() for _, weights in model.named_parameters(remove_duplicate=False))
    return {address for address, count in uses.items() if count > 1}


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _multiplied(input, self.weight, self.bias) if _suits(input) else super().forward(input)


class _NarrowLinear(_Linear):
    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        widened: Tensor = self.stored.float()
        return widened

    @property
    def stored(self) -> Any:
        return self._parameters["weight"]

    def forward(self, input: Tensor) -> Tensor:
        return _multiplied(input, self.stored, self.bias) if _suits(input) else super().forward(input)


def _suits(rows: Tensor) -> bool:
    return (
        rows.is_cpu
        and rows.dtype == torch.float32
        and rows.numel() > 0
        and not torch.is_autocast_enabled("cpu")
    )


def _multiplied(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return (_Product.apply if torch.is_grad_enabled() else _product)(rows, weight, bias)


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight.float(), bias, "none", [], "")
    return product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(rows if weight.requires_grad else None, weight)
        return _product(rows, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        of_rows, of_weight, of_bias = context.needs_input_grad
        flat = gradient.reshape(-1, len(weight))
        return (
            _product(gradient, weight.T) if of_rows else None,
            _product(flat.T, rows.reshape(len(flat), -1).contiguous().T) if of_weight else None,
            flat.sum(0) if of_bias else None,
        )
