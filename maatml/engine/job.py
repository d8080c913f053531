"""What training is given and what it gives back. Importing this does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from maatml.cells import Row
from maatml.plan.execution import Logger, Trainer
from maatml.registry import Architecture
from maatml.task import Task

Point = tuple[int, float | None, float | None]
"""A step, the mean training loss since the point before, and the loss on val."""


@dataclass(frozen=True)
class Job:
    architecture: Architecture
    task: Task[Any]
    train: Sequence[Row]
    val: Sequence[Row]
    directory: Path
    trainer: Trainer
    logger: Logger
    plugins: tuple[Path, ...] = ()
    """The folder plugins, which each process of a run on several devices loads for itself."""


@dataclass(frozen=True)
class Fitted:
    steps: int
    device: str
    candidates: tuple[Path, ...]
    """The `model` folders of the kept checkpoints in step order, then the final one."""
    facts: dict[str, JsonValue]
    curve: tuple[Point, ...]
