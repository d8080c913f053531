"""The layer that Llama and its kin share, on fused operations, for packed rows on a CPU in fp32."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maatml_language.attention import Layout
from maatml_language.fused import gated, normed, rotated

_KIN = {"LlamaDecoderLayer", "MistralDecoderLayer", "Qwen2DecoderLayer", "Qwen3DecoderLayer"}
_LANES = 8


def fuse_layers(model: Any) -> None:
    layers = [module for module in model.modules() if type(module).__name__ in _KIN]
    if all(layer.mlp.config.hidden_act == "silu" for layer in layers):
        for layer in layers:
            layer.__class__, layer.is_last = _fused_kind(layer.__class__), layer is layers[-1]


@cache
def _fused_kind(kind: type) -> type:
    return type(f"Fused{kind.__name__}", (_Fused, kind), {})


class _Fused(nn.Module):
    is_last: bool
    input_layernorm: Any
    self_attn: Any
    post_attention_layernorm: Any
    mlp: Any

    def forward(self, hidden: Tensor, *more: Any, **options: Any) -> Any:
        suits = hidden.is_cpu and hidden.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not (suits and "layout" in options):
            return super().forward(hidden, *more, **options)
        states = hidden.squeeze(0)
        attended = self._attended(states, options["position_embeddings"], options["layout"])
        if not self.is_last:
            return self._finished(states, attended)[None]
        wanted = options["wanted"]  # No later layer attends to the other tokens.
        return states.index_copy(0, wanted, self._finished(states[wanted], attended[wanted]))[None]

    def _attended(self, states: Tensor, angles: tuple[Tensor, Tensor], layout: Layout) -> Tensor:
        attention, fed = self.self_attn, _normed(self.input_layernorm, states)
        queries, keys, values = (
            _projected(linear, fed).view(len(fed), -1, attention.head_dim)
            for linear in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        if hasattr(attention, "q_norm"):
            queries, keys = _normed(attention.q_norm, queries), _normed(attention.k_norm, keys)
        cos, sin = (part.transpose(0, 1) for part in angles)
        heads = rotated(queries, cos, sin), rotated(keys, cos, sin), values
        dropout = attention.attention_dropout if self.training else 0.0
        return layout.attend(attention, heads, attention.scaling, dropout).flatten(1)

    def _finished(self, states: Tensor, attended: Tensor) -> Tensor:
        states = _projected(self.self_attn.o_proj, attended).add_(states)
        mlp, fed = self.mlp, _normed(self.post_attention_layernorm, states)
        # The wide products are up to a sixth faster with the tokens along whole vectors.
        fed = F.pad(fed, (0, 0, 0, -len(fed) % _LANES))
        gate, values = (_projected(linear, fed, transposed=True) for linear in (mlp.gate_proj, mlp.up_proj))
        return _projected(mlp.down_proj, gated(gate, values).T)[: len(states)] + states


def _projected(linear: Any, states: Tensor, *, transposed: bool = False) -> Tensor:
    """An adapter's share is added in place, where peft takes two more passes and tensors."""

    def factors(inputs: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        return (weight, inputs.T) if transposed else (inputs, weight.T)

    projected = torch.mm(*factors(states, linear.weight))
    if linear.bias is not None:
        projected.add_(linear.bias[:, None] if transposed else linear.bias)
    for name, scale in getattr(linear, "scaling", {}).items():
        narrow = linear.lora_A[name](linear.lora_dropout[name](states))
        projected.addmm_(*factors(narrow, linear.lora_B[name].weight), alpha=scale)
    return projected


def _normed(norm: Any, states: Tensor) -> Tensor:
    return normed(states, norm.weight, norm.variance_epsilon)
