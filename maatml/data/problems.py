"""Problems that a key of the `dataset` section causes."""

from dataclasses import dataclass

from maatml.errors import Problem, Refusal


@dataclass(frozen=True)
class DatasetProblem(Problem):
    key: tuple[str, ...] = ()
    """The path below `dataset`, by which a step finds the line in model.yml."""


def refuse_key(key: str, message: str, fix: str | None = None) -> Refusal:
    return Refusal(DatasetProblem(message, fix=fix, key=tuple(key.split("."))))
