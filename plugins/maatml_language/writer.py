"""A trained model, loaded to answer rows."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import torch
from transformers import GenerationConfig

from maatml.engine.pretrained import Source, hushed
from maatml.registry import Predictions, Row, Task
from maatml_language.attention import Tokens
from maatml_language.decoder import Decoder, padded
from maatml_language.greedy import Greedy
from maatml_language.pretrained import DTYPES, language_model
from maatml_language.settings import LanguageTraining
from maatml_language.weights import BASE, Card, swap_adapter, swap_weights, with_adapter
from maatml_language.wording import ChatWording, Wording

_PADDED_ROWS = 64
_PADDED_TOKENS = 8192


class Writer:
    def __init__(
        self, task: Task[LanguageTraining], folder: Path, device: str, *, encoder_decoder: bool
    ) -> None:
        self.training, self.card = task.training, Card.read(folder)
        saved = source = Source(str(folder))
        if self.card.is_adapter:
            on_hub = Source(task.base_model or "", self.card.base_revision)
            source = Source(str(folder / BASE)) if (folder / BASE).is_dir() else on_hub
        # Most CPUs only emulate the narrow types, and in fp32 an answer does not depend on its batch.
        dtype = torch.float32 if device == "cpu" else DTYPES[self.training.precision]
        self.model = language_model(source, dtype, encoder_decoder=encoder_decoder).to(device)
        self.model.generation_config = GenerationConfig.from_pretrained(folder)
        self.wording = (Wording if encoder_decoder else ChatWording)(task, saved.tokenizer(self.model))
        self.decoder = None if encoder_decoder else Decoder(self.model, fast=self.training.fast_paths)
        self.wrapped = with_adapter(self.model, folder) if self.card.is_adapter else None

    def take_up(self, folder: Path) -> bool:
        """Become another checkpoint over the same base model, reading only what training changed."""
        if Card.read(folder) != self.card:
            return False
        if self.wrapped is not None:
            swap_adapter(self.wrapped, folder)
            return True
        return bool(self.card.merged) and swap_weights(self.model, folder, self.card.merged)

    @torch.inference_mode()
    def answer(self, rows: Sequence[Row], batch_size: int | None) -> Predictions:
        card = self.card
        prompts, truncated = self.wording.prompts(rows, card.max_input_tokens)
        answers: dict[int, Tokens] = {}
        if self.decoder and self.training.generation.num_beams == 1:
            room = self.decoder.reach - card.max_new_tokens
            if packed := {place: prompt for place, prompt in enumerate(prompts) if len(prompt) <= room}:
                greedy = Greedy(self.decoder, card.ends, card.max_new_tokens)
                answers.update(zip(packed, greedy.generate(list(packed.values()), batch_size), strict=True))
        rest = {place: len(prompt) for place, prompt in enumerate(prompts) if place not in answers}
        for batch in self._batches(rest, batch_size):
            answers.update(zip(batch, self._generate([prompts[place] for place in batch]), strict=True))
        ordered = [answers[place] for place in range(len(rows))]
        ends = [next((at for at, token in enumerate(it) if token in card.ends), None) for it in ordered]
        return Predictions(
            [self.wording.text(answer[:end]) for answer, end in zip(ordered, ends, strict=True)],
            flags={"input_truncated": truncated, "answer_cut_off": [end is None for end in ends]},
        )

    def _batches(self, lengths: dict[int, int], batch_size: int | None) -> Iterator[list[int]]:
        """Rows of similar length or, where padding might change an answer, of the same length."""
        pads = self.decoder is None or self.decoder.ignores_padding
        ordered = sorted(lengths, key=lambda place: -lengths[place])
        for _, alike in groupby(ordered, key=lambda place: pads or lengths[place]):
            places = list(alike)
            while places:
                tokens = (lengths[places[0]] + self.card.max_new_tokens) * self.training.generation.num_beams
                size = batch_size or min(max(_PADDED_TOKENS // tokens, 1), _PADDED_ROWS)
                yield places[:size]
                del places[:size]

    def _generate(self, prompts: list[Tokens]) -> list[Tokens]:
        model, side = self.model, "left" if self.decoder else "right"
        batch = padded(prompts, model.generation_config.pad_token_id, model.device, side)
        with hushed():
            written: torch.Tensor = model.generate(**batch)
        # Before the answer stands the prompt or, in an encoder-decoder, the start token.
        return written[:, batch["input_ids"].shape[1] if self.decoder else 1 :].tolist()
