"""From a prompt to a labelled row: what the teacher is asked, and which of its replies are kept."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from maatml.cells import Row
from maatml.data.pool import LABELLED_BY, Pool
from maatml.digests import digest_value
from maatml.errors import listing, refuse
from maatml.measure.validators import DefaultValidator, validate
from maatml.plan.compiled import Compiled
from maatml.plan.distill import Distill
from maatml.progress import log, track
from maatml.records.distillation import Replies, Reply

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)
"""A reasoning model opens its reply with these, unless its server takes them out."""


@dataclass
class Labelling:
    compiled: Compiled
    settings: Distill
    unchecked: int = 0

    def __post_init__(self) -> None:
        self.task = self.compiled.task()
        self.default = DefaultValidator(self.task, self.compiled.output_schema)

    def replies(
        self, pool: Pool, places: list[int], cache: Replies, *, replay: bool
    ) -> tuple[dict[int, Reply], int, Mapping[str, int]]:
        """The replies by place in the pool, how many the cache had, and why any others are lacking."""
        names = {place: digest_value(self._request(pool.rows[place])) for place in places}
        lacking = {name: place for place, name in names.items() if cache.get(name) is None}
        if lacking and replay:
            lines = listing(pool.lines[place] for place in lacking.values())
            message = f"the cache has no reply to {len(lacking):,} of the prompts, on lines {lines}"
            raise refuse(message, file=pool.file, fix="Run it without --replay.")
        unanswered = {name: pool.rows[place] for name, place in lacking.items()}
        failed = self._ask(unanswered, cache) if lacking else {}
        found = {place: reply for place, name in names.items() if (reply := cache.get(name))}
        return found, len(places) - len(lacking), failed

    def _ask(self, rows: Mapping[str, Row], cache: Replies) -> Mapping[str, int]:
        from maatml.data.teacher import Teacher

        teacher = Teacher(self.settings, str(self.settings.endpoint))
        with track("Labelling", len(rows)) as advance:

            def keep(name: str, reply: Reply | None) -> None:
                if reply:
                    cache.add(name, reply)
                advance(1)

            teacher.ask(((name, self._request(row)) for name, row in rows.items()), keep)
        return teacher.failures

    def _request(self, row: Row) -> dict[str, Any]:
        settings, chat = self.settings, self.task.chat(row)
        if settings.system_prompt:
            turns = [turn for turn in chat if turn["role"] != "system"]
            chat = [{"role": "system", "content": settings.system_prompt}, *turns]
        options = settings.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        return {"model": settings.teacher_model, "messages": chat, **options}

    def labelled(self, row: Row, reply: Reply) -> Row | str:
        """The row with the reply as its target, or the reason why not."""
        text = _THOUGHTS.sub("", reply.text).strip()
        if reply.is_cut_off or not text:
            return "cut_off" if reply.is_cut_off else "empty"
        label = self._label(text)
        text = self.task.text(label)
        if validator := self.compiled.wiring.validator:
            layers = {name: bool(passed[0]) for name, passed in validate(validator, [text], [row]).items()}
        elif self.task.target(row) is None and self._meets_schema(label):
            layers = {"schema": True}
        else:
            layers = self.default(text, row)
            if self.task.target(row) is None and "schema" in layers:
                layers["schema"] = False  # Whatever the text may spell, the label that is stored failed.
        self.unchecked += not layers
        target = {self.task.target_field: label, LABELLED_BY: self.settings.teacher_model}
        return next((name for name, ok in layers.items() if not ok), {**self.task.question(row), **target})

    def _label(self, text: str) -> object:
        """An object or a list is stored as one, and so is any other JSON value that the schema asks for."""
        value = _json(text)
        is_typed = value not in (None, "") and not self._meets_schema(text) and self._meets_schema(value)
        return value if isinstance(value, dict | list) or is_typed else text

    def _meets_schema(self, label: object) -> bool:
        """As a student that wrote this very label would be judged."""
        layers = self.default(self.task.text(label), {self.task.target_field: label})
        is_loose_json = "parses" in layers and isinstance(label, str)  # With NaN in it, say.
        return layers.get("schema", False) and not is_loose_json

    def warn(self) -> None:
        if self.unchecked:
            log.warning(
                f"Nothing checked {self.unchecked:,} labels: set dataset.schema or evaluation.validator."
            )
        if any(self.compiled.plan.dataset.split_ratios[1:]):
            log.warning(
                "dataset.split_ratios would deal model-labelled rows to val or test too. "
                "To only train on them, use [1, 0, 0] with val_samples and benchmark_samples."
            )


def _json(text: str) -> object:
    """The value that the text spells, with or without the code fence that chat models add."""
    try:
        return msgspec.json.decode(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
    except (ValueError, RecursionError):
        return None
