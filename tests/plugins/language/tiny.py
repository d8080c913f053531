"""Tiny random models of several architectures, over a tokenizer of single characters."""

import string

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, processors

WINDOW = 48
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}{{ m.content }}<turn>{% endfor %}"
    "{{ 'a' if add_generation_prompt }}"
)
_VOCABULARY = ["<s>", "</s>", "<unk>", "<turn>", *string.printable]
_SHARED = {"vocab_size": len(_VOCABULARY), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
_SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "head_dim": 8,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
}
CONFIGS = {
    "llama": _SIZES,
    "qwen2": _SIZES,
    "qwen3": _SIZES | {"tie_word_embeddings": True, "attention_bias": True},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.2}
    | dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0),
    "mistral": _SIZES | {"sliding_window": WINDOW},
    "gemma3_text": _SIZES
    | {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]},
    "mixtral": _SIZES | {"num_local_experts": 3},
    "gemma2": _SIZES | {"attn_logit_softcapping": 1.0},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.2},
    "lfm2": _SIZES | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8},
}


def tokenizer(template=TEMPLATE):
    """It adds a start token, as its template does too, and pads with its end token."""
    characters = Tokenizer(models.BPE({it: n for n, it in enumerate(_VOCABULARY)}, [], unk_token="<unk>"))
    characters.decoder = decoders.Fuse()
    characters.add_special_tokens(_VOCABULARY[:4])
    characters.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=characters,
        bos_token="<s>",
        eos_token="</s>",
        pad_token="</s>",
        unk_token="<unk>",
        chat_template=template,
    )


def causal(folder, kind="llama", template=TEMPLATE, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **_SHARED | CONFIGS[kind] | changes)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for weights in model.parameters():
        if weights.ndim == 1:  # Norms and biases start as ones and zeros, which would hide a slip.
            weights.data += 0.1 * torch.randn_like(weights)
    model.save_pretrained(folder)
    tokenizer(template).save_pretrained(folder)
    return folder


def t5(folder):
    """Like the real one, it has no braces."""
    pieces = ["<pad>", "</s>", "<unk>", "\u2581", *string.ascii_lowercase, *string.digits, *'":,']
    transformers.T5Tokenizer(vocab=[(it, -1.0) for it in pieces], extra_ids=0).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4, "dropout_rate": 0.0}
    config = transformers.T5Config(vocab_size=len(pieces), decoder_start_token_id=0, **sizes)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    return folder
