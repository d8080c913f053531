"""The keys under `training` for `causal_sft` and `seq2seq`."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from maatml.registry import Names, Settings, Share, Training, require_extra

Name = Annotated[str, Field(min_length=1)]
ALL_LINEAR = "all-linear"


def require_hf() -> None:
    require_extra("hf", ["transformers", "peft"], "a language model")


class Lora(Settings):
    enabled: bool = True
    """Train low-rank adapters over a frozen model. Otherwise every weight is trained."""
    r: PositiveInt = 16
    alpha: PositiveFloat = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    target_modules: Names = ()
    """The layers to adapt, by the end of their names. Unset, every linear layer but the output's."""
    save_mode: Literal["merged", "adapter"] = "merged"
    """Save a whole model, or the adapter and the name and revision of its base."""

    @field_validator("target_modules")
    @classmethod
    def _all_linear_is_unset(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if ALL_LINEAR in names and len(set(names)) > 1:
            raise ValueError(f"'{ALL_LINEAR}' cannot be joined with other names, so name each layer")
        return () if ALL_LINEAR in names else names


class Generation(Settings):
    max_new_tokens: PositiveInt | None = None
    """The longest answer, with its end token. Unset, it is twice the longest training answer."""
    num_beams: PositiveInt = 1
    """One is greedy decoding."""


class LanguageTraining(Training):
    batch_size: PositiveInt = 8
    learning_rate: NonNegativeFloat = 2e-4
    weight_decay: NonNegativeFloat = 0.01
    warmup_ratio: Share = 0.05
    model_id: Name | None = None
    """Overrides `base_model`."""
    revision: Name | None = None
    """The base model's branch, tag or commit on the hub. The run records the commit."""
    max_input_tokens: PositiveInt = 2048
    """A longer prompt loses the end of its request, and is counted."""
    grad_checkpointing: bool = False
    """Recompute activations, to save memory."""
    fast_paths: bool = True
    """Off, every batch is padded and goes through transformers as it comes."""
    generation: Generation = Generation()
    lora: Lora = Lora()

    @field_validator("max_steps", mode="before")
    @classmethod
    def _minus_one_is_unset(cls, steps: object) -> object:
        """As it is to the Trainer of transformers, whose settings people bring."""
        return None if steps in (-1, "-1") else steps


class CausalTraining(LanguageTraining):
    pass


class Seq2SeqTraining(LanguageTraining):
    max_input_tokens: PositiveInt = 512
    """A longer input loses its end, and is counted."""
    lora: Lora = Lora(enabled=False)
