"""What a model family is told: its training settings, and where a row keeps input and target."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from maatml.cells import Row
from maatml.settings import Name, Seed, Settings, Share

MESSAGES = "messages"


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
        """The gold answer: the target field or, failing that, the assistant's closing message."""
        if row.get(self.target_field) is None and _ends_in_answer(row):
            return row[MESSAGES][-1].get("content")
        return row.get(self.target_field)

    def question(self, row: Row) -> Row:
        """The row without its gold answer, which is all that a predictor gets to see."""
        asked = {field: cell for field, cell in row.items() if field != self.target_field}
        if _ends_in_answer(row):
            asked[MESSAGES] = row[MESSAGES][:-1]
        return asked


def _ends_in_answer(row: Row) -> bool:
    match row.get(MESSAGES):
        case [*_, {"role": "assistant"}]:
            return True
    return False
