"""Greedy decoding of many rows at once, unpadded and over one cache of the prefix that they share."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import torch

from maatml_language.attention import Tokens, packed_logits, shared_length
from maatml_language.cache import Cache, Memory
from maatml_language.decoder import Decoder
from maatml_language.drafts import Continuations, draft

_MOST_ROWS = 128
_CACHE_BYTES = {"cpu": 1 << 29}
_CACHE_BYTES_ELSEWHERE = 1 << 31
_PROMPT_TOKENS_A_STEP = 128
"""Of each row. It bounds the scores that attention holds."""
_FREE_TOKENS_A_STEP = 48
"""Up to here a step costs what reading the weights does, so drafts fill the room that rows leave."""
_LONGEST_DRAFT = 8


@dataclass
class _Row:
    tokens: Tokens
    """The prompt after the shared prefix, then the answer so far."""
    prompt_length: int
    held: int = 0
    done: bool = False
    phrases: Continuations | None = None

    @property
    def answer(self) -> Tokens:
        return self.tokens[self.prompt_length :]


@dataclass
class Greedy:
    decoder: Decoder
    ends: Collection[int]
    limit: int
    """The longest answer."""
    answers: Continuations = field(default_factory=Continuations)

    def generate(self, prompts: Sequence[Tokens], batch_size: int | None) -> list[Tokens]:
        """Each answer, with its end token unless it was cut off."""
        shared = shared_length(prompts)
        prefix = self._prefix(prompts[0][:shared])
        rows = [_Row(prompt[shared:], len(prompt) - shared) for prompt in prompts]
        for batch in self._batches(rows, batch_size):
            cache = Cache(prefix)
            while live := [place for place, row in enumerate(batch) if not row.done]:
                if 2 * len(live) <= len(batch):
                    cache.keep(live)
                    batch = [batch[place] for place in live]
                self._step(batch, cache, shared, min(_FREE_TOKENS_A_STEP // len(live) - 1, _LONGEST_DRAFT))
        return [row.answer for row in rows]

    def _batches(self, rows: list[_Row], batch_size: int | None) -> Iterator[list[_Row]]:
        ordered = sorted(rows, key=lambda row: -row.prompt_length)
        budget = _CACHE_BYTES.get(self.decoder.model.device.type, _CACHE_BYTES_ELSEWHERE)
        while ordered:
            row_bytes = (ordered[0].prompt_length + self.limit) * self.decoder.cache_bytes
            size = batch_size or min(max(budget // row_bytes, 1), _MOST_ROWS)
            yield ordered[:size]
            del ordered[:size]

    def _prefix(self, tokens: Tokens) -> Memory:
        cache = Cache()
        for first in range(0, len(tokens), _PROMPT_TOKENS_A_STEP):
            self._choices(cache, 0, [first], [tokens[first : first + _PROMPT_TOKENS_A_STEP]], [0])
        return cache.as_prefix(len(tokens))

    def _step(self, rows: list[_Row], cache: Cache, shared: int, room: int) -> None:
        known = [[] if row.done else row.tokens[row.held : row.held + _PROMPT_TOKENS_A_STEP] for row in rows]
        drafts = {
            place: self._draft(row, room)
            for place, row in enumerate(rows)
            if not row.done and row.held + len(known[place]) == len(row.tokens)
        }
        fed, wanted, total = [], list[int](), 0
        for place, tokens in enumerate(known):
            fed.append(tokens + drafts.get(place, []))
            total += len(fed[-1])
            wanted += range(total - len(drafts[place]) - 1, total) if place in drafts else ()
        choices = iter(self._choices(cache, shared, [row.held for row in rows], fed, wanted or [0]))
        for place, row in enumerate(rows):
            row.held += len(known[place])
            if place in drafts:
                self._extend(row, drafts[place], [next(choices) for _ in range(len(drafts[place]) + 1)])

    def _draft(self, row: _Row, room: int) -> Tokens:
        if room <= 0:
            return []
        if row.phrases is None:
            row.phrases = Continuations()
            row.phrases.learn(row.tokens, 0)
        return draft(row.tokens, [self.answers, row.phrases], min(room, self.limit - len(row.answer) - 1))

    def _extend(self, row: _Row, guesses: Tokens, choices: Tokens) -> None:
        """Take the model's choices for as long as the guesses before them were right."""
        start = len(row.tokens)
        for choice, guess in zip(choices, [*guesses, None], strict=True):
            row.tokens.append(choice)
            row.done = choice in self.ends or len(row.tokens) - row.prompt_length == self.limit
            if row.done or choice != guess:
                break
        row.held = len(row.tokens) - 1
        self.answers.learn(row.tokens, start)

    def _choices(
        self, cache: Cache, shared: int, held: list[int], fed: list[Tokens], wanted: Tokens
    ) -> Tokens:
        model = self.decoder.model
        cache.begin_step(held, list(map(len, fed)), model.device)
        ids, kept = (torch.tensor(each, device=model.device) for each in (list(chain(*fed)), wanted))
        return packed_logits(model, ids, cache.places + shared, kept, cache).argmax(-1).tolist()
