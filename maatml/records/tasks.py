"""A Task as a run or an export stores it."""

from pathlib import Path
from typing import Self

from pydantic import JsonValue, ValidationError

from maatml.errors import refuse
from maatml.records.base import Part
from maatml.registry import Architecture
from maatml.task import Prompt, Task, Training


class StoredTask(Part):
    training: dict[str, JsonValue]
    target_field: str
    request_field: str | None
    features: tuple[str, ...]
    base_model: str | None
    """As it was typed: a name on the hub, or a path from the model folder."""
    prompt: Prompt | None

    @classmethod
    def of(cls, task: Task[Training]) -> Self:
        return cls(**vars(task) | {"training": task.training.model_dump(mode="json")})

    def restore(self, architecture: Architecture, folder: Path) -> Task[Training]:
        try:
            training = architecture.training.model_validate(self.training)
        except ValidationError as error:
            keys = ", ".join(".".join(map(str, problem["loc"])) for problem in error.errors())
            message = (
                f"the architecture '{architecture.name}' no longer takes this run's training keys: {keys}"
            )
            raise refuse(message, fix="Restore the plugin, or train again.") from None
        base_model = self.base_model
        if base_model and (folder / base_model).is_dir():
            base_model = str(folder / base_model)
        return Task(training, self.target_field, self.request_field, self.features, base_model, self.prompt)
