"""How rows become tokens, and tokens an answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from jinja2 import TemplateError

from maatml.registry import MESSAGES, Row, Task, refuse
from maatml_language.attention import Tokens, agreeing

Chat = list[dict[str, Any]]

_PLAIN_TEMPLATE = (
    "{% for message in messages %}{{ message.role }}:\n{{ message.content }}"
    "{{ eos_token if message.role == 'assistant' }}\n{% endfor %}"
    "{{ 'assistant:\n' if add_generation_prompt }}"
)
_MARK = "ANSWER"
_TODAY = re.compile(r"""strftime_now\((['"])(.*?)\1\)""")
_DAY = date(2025, 1, 1)
"""Some templates print today's date, which would make one run's answers change from day to day."""


@dataclass
class Wording:
    """For an encoder-decoder, which reads the messages as paragraphs."""

    task: Task[Any]
    tokenizer: Any

    @property
    def end(self) -> int:
        """The token that closes an answer."""
        if self.tokenizer.eos_token_id is None:
            raise refuse(
                "the base model's tokenizer has no end token", fix="Name a model that generates text."
            )
        return int(self.tokenizer.eos_token_id)

    def targets(self, rows: Sequence[Row]) -> list[str]:
        return [self.task.text(self.task.target(row)).strip() for row in rows]

    def answers(self, rows: Sequence[Row]) -> list[Tokens]:
        return self._ids(text_target=self.targets(rows), split_special_tokens=True)

    def prompts(self, rows: Sequence[Row], limit: int) -> tuple[list[Tokens], list[bool]]:
        """Each row's prompt within `limit` tokens, and whether it had to be cut."""
        whole = self._prompts(list(map(self._chat, rows)))
        prompts = [
            ids if len(ids) <= limit else self._cut(row, ids, limit)
            for row, ids in zip(rows, whole, strict=True)
        ]
        return prompts, [len(ids) > limit for ids in whole]

    def text(self, answer: Tokens) -> str:
        spelt = self.tokenizer.decode(answer, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return str(spelt).strip()

    def _chat(self, row: Row) -> Chat:
        chat = self.task.chat(row)
        for turn in chat:
            match turn["content"]:
                case [{"type": str()}, *_]:
                    raise refuse(
                        f"a turn in '{MESSAGES}' has a part that is not text, such as an image",
                        fix="This architecture reads text alone. Describe that part, or remove the row.",
                    )
        return [turn | {"content": self.task.text(turn["content"])} for turn in chat]

    def _prompts(self, chats: list[Chat]) -> list[Tokens]:
        return self._ids(text=["\n\n".join(turn["content"] for turn in chat) for chat in chats])

    def _cut(self, row: Row, ids: Tokens, limit: int) -> Tokens:
        """The request loses its end. What the templates put after it stays, or no answer would be due."""
        is_request = self.task.request(row) is not None
        *history, last = self._chat(row)
        [frame] = self._prompts([self.task.asking("") if is_request else [*history, last | {"content": ""}]])
        if len(frame) < limit:
            closing = agreeing(ids[::-1], frame[::-1])
            return ids[: limit - closing] + ids[len(ids) - closing :]
        if not is_request:
            return ids[-limit:]
        raise refuse(
            f"the prompt takes {len(frame):,} tokens with no request in it, and the limit is {limit:,}",
            fix="Raise training.max_input_tokens, or shorten the prompt spec.",
        )

    def _ids(self, **texts: Any) -> list[Tokens]:
        return self.tokenizer(**texts, return_attention_mask=False, verbose=False)["input_ids"]  # type: ignore[no-any-return]


class ChatWording(Wording):
    """For a causal model. The template alone adds special tokens, so there is one start token."""

    def __init__(self, task: Task[Any], tokenizer: Any) -> None:
        super().__init__(task, tokenizer)
        # The template is saved with the tokenizer, so whoever serves the model prompts it as training did.
        if tokenizer.chat_template:
            template = tokenizer.get_chat_template()
            tokenizer.chat_template = _TODAY.sub(lambda call: repr(_DAY.strftime(call[2])), template)
        else:
            starts = self._ids(text=["a"])[0][0] == tokenizer.bos_token_id
            tokenizer.chat_template = "{{ bos_token }}" * starts + _PLAIN_TEMPLATE

    @property
    def end(self) -> int:
        """The template's own close of a turn, which need not be the tokenizer's end token."""
        chat = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _MARK}]
        after = self._render(chat, asks=False).rpartition(_MARK)[2].strip()
        closing = self._ids(text=[after], add_special_tokens=False)[0]
        return closing[0] if closing and closing[0] in self.tokenizer.added_tokens_decoder else super().end

    def answers(self, rows: Sequence[Row]) -> list[Tokens]:
        end = self.end
        answers = self._ids(text=self.targets(rows), add_special_tokens=False, split_special_tokens=True)
        return [[*answer, end] for answer in answers]

    def _prompts(self, chats: list[Chat]) -> list[Tokens]:
        return self._ids(text=[self._render(chat, asks=True) for chat in chats], add_special_tokens=False)

    def _render(self, chat: Chat, *, asks: bool) -> str:
        try:
            text: str = self.tokenizer.apply_chat_template(
                chat,
                tokenize=False,
                add_generation_prompt=asks,
                enable_thinking=False,
            )
        except TemplateError:
            roles = ", ".join(str(turn["role"])[:12] for turn in chat[:6])
            raise refuse(
                f"the base model's chat template refuses a chat with the roles {roles}",
                fix="Some take no system message, and most need user and assistant to alternate.",
            ) from None
        return text
