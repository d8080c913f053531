"""Loading a model that generates text."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from maatml.engine.pretrained import Source
from maatml.registry import refuse

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def language_model(source: Source, dtype: torch.dtype, *, encoder_decoder: bool) -> Any:
    if source.config().is_encoder_decoder != encoder_decoder:
        raise refuse(
            f"'{source.name}' is {'not ' * encoder_decoder}an encoder-decoder",
            fix=f"Use `architecture: {'causal_sft' if encoder_decoder else 'seq2seq'}`.",
        )
    return source.model(AutoModelForSeq2SeqLM if encoder_decoder else AutoModelForCausalLM, dtype)
