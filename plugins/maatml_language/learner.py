"""What fine-tuning is for both families: the base model, adapters, token limits and saving."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import JsonValue
from transformers import GenerationConfig

from maatml.engine.learner import Learner
from maatml.engine.pretrained import Source, hushed, recompute_activations
from maatml.registry import Row, Task, log, refuse
from maatml_language.decoder import Example
from maatml_language.heap import hold_heap, trim_heap
from maatml_language.pretrained import DTYPES, language_model
from maatml_language.settings import LanguageTraining
from maatml_language.weights import BASE, Adapter, Card, save_whole
from maatml_language.wording import ChatWording, Wording

_SHORTEST_ANSWER_LIMIT = 16


class LanguageLearner(Learner):
    max_grad_norm = 1.0
    encoder_decoder: ClassVar[bool]

    def __init__(self, task: Task[LanguageTraining], rows: Sequence[Row]) -> None:
        super().__init__(task)
        training = task.training
        if task.base_model is None:
            raise refuse("this architecture fine-tunes a pretrained model", fix="Set base_model.")
        if task.features:
            raise refuse(
                "a language model reads the request alone, and would ignore dataset.features",
                fix="Put those cells in the request, which may be an object, and remove dataset.features.",
            )
        self.base = Source.pinned(task.base_model, training.revision)
        # Weights that are trained stay in fp32, where small updates are not rounded away.
        dtype = DTYPES[training.precision] if training.lora.enabled else torch.float32
        self.model = language_model(self.base, dtype, encoder_decoder=self.encoder_decoder)
        self.wording = (Wording if self.encoder_decoder else ChatWording)(
            task, self.base.tokenizer(self.model)
        )
        self.suit(rows)
        self.card = self._card(max(map(len, self.wording.answers(rows))))
        self.model.generation_config = self._generation_config()
        self.adapter = Adapter(self.model, training.lora) if training.lora.enabled else None
        if self.adapter and training.lora.save_mode == "merged" and not self.adapter.is_mergeable:
            raise refuse(
                "training.lora.target_modules names a layer that shares its weights, so it cannot be merged",
                fix="Leave it out, or set training.lora.save_mode=adapter.",
            )
        if training.grad_checkpointing:
            recompute_activations(self.model)
        self.counts: dict[str, JsonValue] = {}
        self.register_buffer("base_revision", self._revision())

    def suit(self, rows: Sequence[Row]) -> None:
        """Ready the base model, as it was loaded, for these training rows."""

    def encode(self, rows: Sequence[Row]) -> list[Example]:
        prompts, truncated = self.wording.prompts(rows, self.card.max_input_tokens)
        answers = self.wording.answers(rows)
        cut, long = sum(truncated), sum(len(answer) > self.card.max_new_tokens for answer in answers)
        if cut:
            log.warning(f"{cut:,} of {len(rows):,} prompts are cut at {self.card.max_input_tokens:,} tokens.")
        if long:
            log.warning(
                f"{long:,} of {len(rows):,} targets are longer than generation.max_new_tokens allows."
            )
        self.counts = self.counts or {"truncated_rows": cut, "overlong_targets": long}
        return [
            Example(prompt, answer[: self._positions - (0 if self.encoder_decoder else len(prompt))])
            for prompt, answer in zip(prompts, answers, strict=True)
        ]

    def collate(self, encoded: list[Example], indices: Sequence[int]) -> list[Example]:
        return [encoded[index] for index in indices]

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        """`loss` makes the tensors. Lightning would walk every token in search of one."""
        return batch

    def weight(self, encoded: list[Example], indices: Sequence[int]) -> float:
        return sum(len(encoded[index].answer) for index in indices)

    def lengths(self, encoded: list[Example]) -> Sequence[int] | None:
        return [len(prompt) + len(answer) for prompt, answer in encoded]

    def on_train_start(self) -> None:
        # A resumed run has by now restored the revision that it began on.
        if not self.get_buffer("base_revision").cpu().equal(self._revision()):
            raise refuse(
                "the base model has changed since this run began",
                fix="Train a new run. training.revision holds a hub model at one commit.",
            )
        if self.device.type == "cpu":
            hold_heap()

    def save(self, folder: Path) -> None:
        # Under select_by any checkpoint may be the one that is exported.
        if self.adapter and not self.task.training.select_by:
            self._save_adapter(self.adapter, folder)
        else:
            self.save_final(folder)

    def save_final(self, folder: Path) -> None:
        trim_heap()
        adapter = self.adapter
        if adapter and self.task.training.lora.save_mode == "adapter":
            self._save_adapter(adapter, folder)
            if self.base.is_local:
                save_whole(self.model, folder / BASE, adapter.base_weights())
            return
        save_whole(self.model, folder, adapter.merged_weights() if adapter else None)
        self._save_wording(
            folder, self.card.model_copy(update={"merged": tuple(adapter.layers if adapter else ())})
        )

    def facts(self) -> dict[str, JsonValue]:
        return self.counts | {
            "base_model_revision": self.base.revision,
            "parameters": self.model.num_parameters(),
            "trained_parameters": self.model.num_parameters(only_trainable=True),
            **self.card.model_dump(include={"max_input_tokens", "max_new_tokens"}),
        }

    def _save_adapter(self, adapter: Adapter, folder: Path) -> None:
        adapter.save(folder, self.base)
        self.model.generation_config.save_pretrained(folder)
        self._save_wording(folder, self.card.model_copy(update={"is_adapter": True}))

    def _save_wording(self, folder: Path, card: Card) -> None:
        with hushed():
            self.wording.tokenizer.save_pretrained(folder)
        card.write(folder)

    def _revision(self) -> torch.Tensor:
        return torch.tensor(list(hashlib.sha256(str(self.base.revision).encode()).digest()))

    @property
    def _positions(self) -> int:
        positions = getattr(self.model.config.get_text_config(), "max_position_embeddings", None) or 0
        return positions if positions > 0 else sys.maxsize

    def _card(self, longest_answer: int) -> Card:
        training, positions = self.task.training, self._positions
        usual = min(max(2 * longest_answer, _SHORTEST_ANSWER_LIMIT), positions // 2)
        new = training.generation.max_new_tokens or usual
        if new >= positions:
            raise refuse(
                f"the base model has {positions:,} positions, too few for answers of {new:,} tokens",
                fix="Lower training.generation.max_new_tokens.",
            )
        usual_ends = self.model.generation_config.eos_token_id
        ends = [self.wording.end, *(usual_ends if isinstance(usual_ends, list) else [usual_ends])]
        return Card(
            base_revision=self.base.revision,
            max_input_tokens=min(training.max_input_tokens, positions - (0 if self.encoder_decoder else new)),
            max_new_tokens=new,
            ends=tuple(dict.fromkeys(end for end in ends if end is not None)),
        )

    def _generation_config(self) -> GenerationConfig:
        """Without the base model's sampling and penalties, so that an export answers as it was measured."""
        usual, padding = self.model.generation_config, self.wording.tokenizer.pad_token_id
        return GenerationConfig(  # type: ignore[no-untyped-call]
            do_sample=False,
            num_beams=self.task.training.generation.num_beams,
            max_new_tokens=self.card.max_new_tokens,
            eos_token_id=list(self.card.ends),
            pad_token_id=self.card.ends[0] if padding is None else padding,
            bos_token_id=usual.bos_token_id,
            decoder_start_token_id=usual.decoder_start_token_id,
        )
