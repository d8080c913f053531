"""What a model family is told: its training settings, and where a row keeps input and target."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Generic, Literal, TypeVar

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from maatml.cells import Row, compact_json
from maatml.errors import refuse
from maatml.settings import Name, Seed, Settings, Share

MESSAGES = "messages"

Chat = list[dict[str, Any]]


class Training(Settings):
    """The keys under `training` that the engine honours. A family adds its own, and sets defaults."""

    epochs: PositiveFloat = 3
    """Passes over the training rows."""
    max_steps: PositiveInt | None = None
    """Optimiser steps. When set, it replaces `epochs`."""
    batch_size: PositiveInt = 32
    """Rows in one forward pass, on each device."""
    grad_accum: PositiveInt = 1
    """Batches in one optimiser step."""
    learning_rate: NonNegativeFloat = 1e-3
    """The peak rate. It rises linearly over the warm-up, then falls linearly to zero."""
    weight_decay: NonNegativeFloat = 0.0
    warmup_ratio: Share = 0.0
    """The share of the steps spent warming up."""
    seed: Seed = 0
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    save_steps: PositiveInt | None = None
    """Steps between checkpoints. Unset, `keep_checkpoints` of them are spread over the run."""
    eval_steps: PositiveInt | None = None
    """Steps between measurements of the loss on val. Unset, it is measured at each checkpoint."""
    logging_steps: PositiveInt = 10
    """Steps between logged training losses."""
    select_by: Name | None = None
    """The metric on val that chooses among the checkpoints and the final weights."""
    keep_checkpoints: PositiveInt = 2
    """How many of the newest checkpoints stay on disk."""


@dataclass(frozen=True)
class Prompt:
    """How a request becomes the messages of a chat."""

    system: str
    user_template: str
    placeholder: str

    def messages(self, request: str) -> list[dict[str, str]]:
        user = {"role": "user", "content": self.user_template.replace(self.placeholder, request)}
        return [{"role": "system", "content": self.system}, user] if self.system else [user]


TrainingT_co = TypeVar("TrainingT_co", bound=Training, covariant=True)


@dataclass(frozen=True)
class Task(Generic[TrainingT_co]):
    """A run keeps its Task, so its predictor is told exactly what its learner was."""

    training: TrainingT_co
    target_field: str
    request_field: str | None = None
    """Rows may lack it when they have `features` or chat `messages`."""
    features: tuple[str, ...] = ()
    base_model: str | None = None
    """A model on the hub, or the path of a local one."""
    prompt: Prompt | None = None

    def target(self, row: Row) -> Any:
        """The gold answer: the target field or, failing that, what the assistant says to close the chat."""
        if (target := row.get(self.target_field)) not in (None, ""):
            return target
        said = [_content(turn) for turn in _closing_turns(row)]
        if len(said) > 1:
            return "\n\n".join(filter(None, map(self.text, said))) or None
        return said[0] if said and said[0] != "" else None

    def question(self, row: Row) -> Row:
        """The row without its gold answer, which is all that a predictor gets to see."""
        asked = {field: cell for field, cell in row.items() if field != self.target_field}
        if closing := _closing_turns(row):
            asked[MESSAGES] = row[MESSAGES][: -len(closing)]
        return asked

    @staticmethod
    def text(cell: object) -> str:
        """A cell as a language model reads or writes it: anything but text is compact JSON."""
        if cell is None:
            return ""
        return cell if isinstance(cell, str) else compact_json(cell)

    def request(self, row: Row) -> str | None:
        """The row's request as text, if it has one."""
        return self.text(row.get(self.request_field or "")) or None

    def asking(self, request: str) -> Chat:
        return self.prompt.messages(request) if self.prompt else [{"role": "user", "content": request}]

    def chat(self, row: Row) -> Chat:
        """The messages that ask the row's question. A chat's own system message outranks the spec's."""
        if (request := self.request(row)) is not None:
            return self.asking(request)
        turns = self.question(row).get(MESSAGES)
        if not (turns and isinstance(turns, list) and all(map(_is_turn, turns))):
            raise refuse(
                f"a row has neither text in '{self.request_field}' nor a chat to answer",
                fix=f"'{MESSAGES}' is a list of {{role, content}}, with a turn before the assistant's last.",
            )
        chat = [turn | {"content": _content(turn)} for turn in turns]
        return chat if chat[0]["role"] == "system" else [*self.asking("")[:-1], *chat]


def spoken(content: Any) -> Any:
    """A message's content, as one text if all its parts are text."""
    if isinstance(content, list) and content and all(map(_is_text_part, content)):
        return "".join(part["text"] for part in content)
    return "" if content is None else content


def _content(turn: Row) -> Any:
    return spoken(turn.get("content"))


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)


def _is_turn(turn: Any) -> bool:
    return isinstance(turn, dict) and "role" in turn


def _closing_turns(row: Row) -> Chat:
    """All the assistant's turns that end the chat, so that the question of a question is the same."""
    if not isinstance(turns := row.get(MESSAGES), list):
        return []
    return list(takewhile(lambda turn: _is_turn(turn) and turn["role"] == "assistant", turns[::-1]))[::-1]
