"""What a saved model folder holds: files that transformers or peft loads, and a card for the predictor."""

import re
from collections import Counter
from copy import copy
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import BaseModel, ConfigDict
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from maatml.engine.pretrained import Source, hushed
from maatml.registry import refuse
from maatml_language.settings import ALL_LINEAR, Lora

BASE = "base"
"""Where an adapter keeps a base model that is not on the hub."""

_CARD = "language.json"
_ADAPTER = "adapter_model.safetensors"


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    schema_version: Literal["language-model/v1"] = "language-model/v1"
    base_revision: str | None
    max_input_tokens: int
    max_new_tokens: int
    ends: tuple[int, ...]
    """The tokens that close an answer."""
    is_adapter: bool = False
    merged: tuple[str, ...] = ()
    """The only weights that differ from the base model's, if an adapter was merged into it."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / _CARD).is_file():
            raise refuse("these weights are not those of a language model that maatml trained", file=folder)
        return cls.model_validate_json((folder / _CARD).read_bytes())

    def write(self, folder: Path) -> None:
        (folder / _CARD).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


class Adapter:
    """LoRA layers, put into the model in place."""

    def __init__(self, model: Any, lora: Lora) -> None:
        from peft import LoraConfig, get_peft_model
        from transformers.pytorch_utils import Conv1D

        names = [name for name, _ in model.named_modules()]
        for target in lora.target_modules:
            if not any(f".{name}".endswith(f".{target}") for name in names):
                kinds = torch.nn.Linear | Conv1D
                linear = {
                    name.rpartition(".")[2] for name, it in model.named_modules() if isinstance(it, kinds)
                }
                raise refuse(
                    f"training.lora.target_modules names '{target}', which the base model lacks",
                    fix=f"Choose from: {', '.join(sorted(linear))}.",
                )
        config = LoraConfig(
            task_type="SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM",
            r=lora.r,
            lora_alpha=lora.alpha,  # type: ignore[arg-type]
            lora_dropout=lora.dropout,
            target_modules=list(lora.target_modules) or ALL_LINEAR,
            fan_in_fan_out=any(isinstance(module, Conv1D) for module in model.modules()),
        )
        try:
            self.model, self.wrapped = model, get_peft_model(model, config)
        except ValueError as error:
            fix = "Name other layers in training.lora.target_modules."
            cause = re.sub(r"(?s)\(\n.*\n\)", "", str(error))  # It prints a module with all its parts.
            raise refuse(f"peft cannot adapt this model: {cause.splitlines()[0]}", fix=fix) from error
        self.layers = {
            # The experts of a mixture are bare parameters, of which peft wraps one at a time.
            _bare(f"{name}.{getattr(layer, 'parameter_name', 'weight')}"): layer
            for name, layer in model.named_modules()
            if hasattr(layer, "base_layer")
        }
        """By the name of the weights that each one adapts."""

    @property
    def is_mergeable(self) -> bool:
        """An adapter on weights that two layers share would, once merged, change both."""
        weights = self.base_weights()
        uses = Counter(tensor.data_ptr() for tensor in weights.values())
        return all(uses[weights[name].data_ptr()] == 1 for name in self.layers)

    def save(self, folder: Path, base: Source) -> None:
        from peft import get_peft_model_state_dict

        config: Any = copy(self.wrapped.peft_config["default"])
        config.base_model_name_or_path = BASE if base.is_local else base.name
        config.revision = None if base.is_local else base.revision
        config.target_modules = sorted(config.target_modules)  # A set is written in an order of its own.
        config.inference_mode = True
        config.save_pretrained(str(folder))
        tensors = get_peft_model_state_dict(self.wrapped, save_embedding_layers=False)
        save_file(
            {name: it.contiguous() for name, it in tensors.items()}, folder / _ADAPTER, {"format": "pt"}
        )

    def base_weights(self) -> dict[str, Tensor]:
        return {_bare(name): it for name, it in self.model.state_dict().items() if ".lora_" not in name}

    @torch.no_grad()
    def merged_weights(self) -> dict[str, Tensor]:
        """The adapted weights are copies, so that training can go on."""
        weights = self.base_weights()
        for name, layer in self.layers.items():
            weights[name] = (weights[name] + layer.get_delta_weight("default")).to("cpu", weights[name].dtype)
        return weights


def _bare(name: str) -> str:
    return name.replace(".base_layer", "")


def save_whole(model: Any, folder: Path, weights: dict[str, Tensor] | None = None) -> None:
    """Matrices that bf16 holds exactly, as it does most frozen ones, are stored in it. They load the same."""
    weights = weights or model.state_dict()
    # Tied weights must stay one tensor.
    distinct = {(it.data_ptr(), it.shape): it for it in weights.values()}
    stored = {key: _narrowed(it) for key, it in distinct.items()}
    with hushed():
        model.save_pretrained(
            folder, state_dict={name: stored[it.data_ptr(), it.shape] for name, it in weights.items()}
        )


def _narrowed(weights: Tensor) -> Tensor:
    if weights.dtype != torch.float32 or weights.ndim < 2:
        return weights
    low_halves = weights.contiguous().view(torch.int16)[..., ::2]  # What bf16 drops, seen without a copy.
    return weights if low_halves.count_nonzero() else weights.to("cpu", torch.bfloat16)


def with_adapter(model: Any, folder: Path) -> Any:
    from peft import PeftModel

    return PeftModel.from_pretrained(model, folder)


def swap_adapter(wrapped: Any, folder: Path) -> None:
    from peft import set_peft_model_state_dict

    set_peft_model_state_dict(wrapped, load_file(folder / _ADAPTER))


def swap_weights(model: Any, folder: Path, names: tuple[str, ...]) -> bool:
    """Read just these weights into the model. False if the files spell their names in another way."""
    parameters, remaining = dict(model.named_parameters()), set(names)
    for file in folder.glob("model*.safetensors"):
        with safe_open(file, "pt") as stored:
            for name in remaining.intersection(stored.keys(), parameters):
                parameters[name].detach().copy_(stored.get_tensor(name))
                remaining.remove(name)
    return not remaining
