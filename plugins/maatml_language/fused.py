"""Operations that torch takes in many passes, each into a new tensor, done in few and in place."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional as F


class _CrossEntropy(Function):
    """The mean over the labels. It overwrites the logits, which are the largest tensor of a step."""

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor) -> Tensor:
        logs = logits.float()
        torch.log_softmax(logs, -1, out=logs)
        context.save_for_backward(logs, labels)
        return F.nll_loss(logs, labels)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        logs, labels = context.saved_tensors
        errors = logs.exp_()
        errors[torch.arange(len(labels), device=labels.device), labels] -= 1
        return errors.mul_(gradient / len(labels)), None


class _Norm(Function):
    """By the root mean square."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        squares = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square_()
        scale = squares.div_(len(weight)).add_(epsilon).rsqrt_()
        context.save_for_backward(states, scale, weight)
        return torch.mul(states, scale).mul_(weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        states, scale, weight = context.saved_tensors
        products = gradient * states
        of_weight = scale.flatten() @ products.flatten(0, -2) if context.needs_input_grad[1] else None
        along = (products @ weight)[..., None].mul_(scale.square()).div_(-len(weight))
        return torch.mul(gradient, weight, out=products).addcmul_(states, along).mul_(scale), of_weight, None


class _Rotation(Function):
    """Rotary positions. Each feature of the first half turns with its like in the second."""

    @staticmethod
    def forward(context: Any, states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        context.save_for_backward(cos, sin)
        return _turned(states, cos, sin, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        cos, sin = context.saved_tensors
        return _turned(gradient, cos, sin, -1), None, None


def _turned(states: Tensor, cos: Tensor, sin: Tensor, direction: int) -> Tensor:
    turned = states * cos
    (first, second), (left, right) = states.chunk(2, -1), turned.chunk(2, -1)
    sin = sin[..., : first.shape[-1]]
    left.addcmul_(second, sin, value=-direction)
    right.addcmul_(first, sin, value=direction)
    return turned


class _Gate(Function):
    """`silu(gate) * values`. The backward pass overwrites both, so nothing else may need them."""

    @staticmethod
    def forward(context: Any, gate: Tensor, values: Tensor) -> Tensor:
        context.save_for_backward(gate, values)
        return F.silu(gate).mul_(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        gate, values = context.saved_tensors
        of_gate = torch.ops.aten.silu_backward.grad_input(values.mul_(gradient), gate, grad_input=values)
        return of_gate, F.silu(gate, inplace=True).mul_(gradient)


cross_entropy: Callable[[Tensor, Tensor], Tensor] = _CrossEntropy.apply
normed: Callable[[Tensor, Tensor, float], Tensor] = _Norm.apply
rotated: Callable[[Tensor, Tensor, Tensor], Tensor] = _Rotation.apply
gated: Callable[[Tensor, Tensor], Tensor] = _Gate.apply
