"""`seq2seq`: an encoder-decoder, given the characters that its targets need."""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from maatml.engine.pretrained import hushed
from maatml.registry import Row, log, refuse
from maatml_language.decoder import Example, padded
from maatml_language.learner import LanguageLearner

_IGNORED = -100


class Seq2SeqLearner(LanguageLearner):
    encoder_decoder = True

    def suit(self, rows: Sequence[Row]) -> None:
        """T5's vocabulary has no braces, so as it comes it can never write JSON."""
        tokenizer, targets = self.wording.tokenizer, self.wording.targets(rows)
        characters = sorted(set().union(*targets))
        spelt = tokenizer(characters, add_special_tokens=False)["input_ids"]
        unknown = [it for it, ids in zip(characters, spelt, strict=True) if tokenizer.unk_token_id in ids]
        if unknown and self.task.training.lora.enabled:
            raise refuse(
                f"the base model cannot write {len(unknown):,} of the characters in the targets",
                fix="Set training.lora.enabled=false, and they are added to its vocabulary.",
            )
        if unknown:
            _add_characters(tokenizer, unknown)
            if len(tokenizer) > self.model.get_input_embeddings().num_embeddings:
                _grow_vocabulary(self.model, len(tokenizer))
        written = map(self.wording.text, self.wording.answers(rows))
        if altered := sum(map(str.__ne__, written, targets)):
            log.warning(
                f"The tokenizer alters {altered:,} of {len(rows):,} targets, as by dropping line breaks."
            )

    def loss(self, batch: list[Example]) -> Tensor:
        inputs = padded([it.prompt for it in batch], self.model.generation_config.pad_token_id, self.device)
        labels = padded([it.answer for it in batch], _IGNORED, self.device)["input_ids"]
        loss: Tensor = self.model(**inputs, labels=labels, use_cache=False).loss
        return loss


def _grow_vocabulary(model: Any, size: int) -> None:
    head = model.get_output_embeddings().weight
    is_own = head is not model.get_input_embeddings().weight
    kept = head.detach().clone()
    with hushed():
        model.resize_token_embeddings(size)
    if is_own:
        # Flan-T5's config says that its output layer is tied, so resizing puts the embeddings in its place.
        new = kept.mean(0).expand(size - len(kept), -1)
        model.get_output_embeddings().weight = nn.Parameter(torch.cat([kept, new]))


def _add_characters(tokenizer: Any, characters: list[str]) -> None:
    from tokenizers.models import Unigram

    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    if model["type"] != "Unigram" or len(model["vocab"]) != len(tokenizer):
        tokenizer.add_tokens(characters)
        return
    # As an added token a character would end its word, and come back with a space after it.
    rarest = min(score for _, score in model["vocab"])
    pieces = [*map(tuple, model["vocab"]), *((character, rarest) for character in characters)]
    tokenizer.backend_tokenizer.model = Unigram(pieces, model["unk_id"], model["byte_fallback"])
