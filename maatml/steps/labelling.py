"""From a prompt to a labelled row: what the teacher is asked, and which of its replies are kept."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from maatml.cells import Row, compact_json
from maatml.data.pool import LABELLED_BY, Pool
from maatml.digests import digest_value
from maatml.errors import listing, refuse
from maatml.measure.validators import DefaultValidator, validate
from maatml.plan.compiled import Compiled
from maatml.plan.distill import Distill
from maatml.progress import log, track
from maatml.records.distillation import Replies, Reply
from maatml.task import MESSAGES

_FENCED = re.compile(r"```(?:json)?\s*\n(.*)```", re.DOTALL | re.IGNORECASE)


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
        failed = (
            self._ask({name: pool.rows[place] for name, place in lacking.items()}, cache) if lacking else {}
        )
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
        settings, chat = self.settings, self._chat(row)
        if settings.system_prompt:
            turns = [turn for turn in chat if turn["role"] != "system"]
            chat = [{"role": "system", "content": settings.system_prompt}, *turns]
        options = settings.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        return {"model": settings.teacher_model, "messages": chat, **options}

    def _chat(self, row: Row) -> list[Any]:
        """What the student will be asked."""
        prompt, request = self.task.prompt, row.get(self.task.request_field or "")
        if request not in (None, ""):
            text = request if isinstance(request, str) else compact_json(request)
            return prompt.messages(text) if prompt else [{"role": "user", "content": text}]
        turns = self.task.question(row)[MESSAGES]
        if not all(isinstance(turn, dict) and "role" in turn for turn in turns):
            raise refuse(f"the '{MESSAGES}' of a prompt are not a list of {{role, content}}")
        has_system = turns[0]["role"] == "system"
        return turns if has_system or not prompt else [*prompt.messages("")[:-1], *turns]

    def labelled(self, row: Row, reply: Reply) -> Row | str:
        """The row with the reply as its target, or the reason why not."""
        text = reply.text.strip()
        if reply.is_cut_off or not text:
            return "cut_off" if reply.is_cut_off else "empty"
        structure = _structure(text)
        if structure is not None:
            text = compact_json(structure)
        if validator := self.compiled.wiring.validator:
            layers = {name: bool(passed[0]) for name, passed in validate(validator, [text], [row]).items()}
        else:
            layers = self.default(text, row)
        self.unchecked += not layers
        label = {self.task.target_field: text if structure is None else structure}
        labelled = {**self.task.question(row), **label, LABELLED_BY: self.settings.teacher_model}
        return next((name for name, passed in layers.items() if not passed), labelled)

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


def _structure(text: str) -> object:
    """The object or list that the text spells, with or without the code fence that chat models add."""
    try:
        value = msgspec.json.decode(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None
