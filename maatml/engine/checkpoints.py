"""Checkpoints: the model as its predictor reads it, and beside it what an exact resume needs."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from maatml.engine.job import Point
from maatml.engine.learner import Learner
from maatml.errors import refuse
from maatml.records.base import Record
from maatml.records.files import staged_folder

MODEL = "model"
_PROGRESS = "resume.json"
_TENSORS = "resume.safetensors"
_PICKLE = re.compile(
    r".*\.(pth?|ckpt|pkl|pickle|joblib)(\.(gz|bz2|xz|z|tar))?|(pytorch|adapter)_model.*\.bin", re.IGNORECASE
)
_START_OVER = "Delete this checkpoint to resume from an earlier one, or start a new run."


class Progress(Record):
    schema_version: Literal["checkpoint/v1"] = "checkpoint/v1"
    step: int = 0
    steps: int
    history: tuple[Point, ...] = ()
    optimizer: dict[int, dict[str, Any]] = {}
    """The part of the optimiser's state that is not tensors."""
    loss_scaler: dict[str, Any] = {}


def checkpoints(directory: Path) -> list[Path]:
    """Oldest first."""
    found = [path for path in directory.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    return sorted(found, key=lambda path: int(path.name.partition("-")[2]))


@contextmanager
def staged_weights(target: Path) -> Iterator[Path]:
    """A staged folder for what a learner saves, which may hold no pickle."""
    with staged_folder(target) as draft:
        yield draft
        if pickles := [file.name for file in draft.rglob("*") if _PICKLE.fullmatch(file.name)]:
            raise refuse(
                f"the learner saved {min(pickles)}, a pickle, which can run code when it is loaded",
                fix="Save weights with safetensors.torch.save_file, and the rest as JSON.",
            )
        # safetensors lets only their owner read its files, whatever the umask.
        for file in draft.rglob("*.safetensors"):
            file.chmod(draft.stat().st_mode & 0o666)


def read_progress(directory: Path, steps: int) -> Progress:
    """How far the run in `directory` got."""
    if not (found := checkpoints(directory)):
        return Progress(steps=steps)
    progress = Progress.read(found[-1] / _PROGRESS)
    if progress.steps != steps:
        raise refuse(
            f"this checkpoint is from a run of {progress.steps:,} steps, and these settings give {steps:,}",
            file=found[-1],
            fix="Resume with the rows, training settings and number of devices that the run began with.",
        )
    return progress


def write_checkpoint(learner: Learner, directory: Path, progress: Progress) -> None:
    tensors = {f"learner/{name}": tensor for name, tensor in learnt(learner).items()}
    plain: dict[int, dict[str, Any]] = {}
    for index, state in learner.trainer.optimizers[0].state_dict()["state"].items():
        for key, value in state.items():
            if isinstance(value, Tensor):
                tensors[f"{index}/{key}"] = value
            else:
                plain.setdefault(index, {})[key] = value
    scaler = learner.trainer.precision_plugin.state_dict()
    with staged_weights(directory / f"checkpoint-{progress.step}") as draft:
        (draft / MODEL).mkdir()
        learner.save(draft / MODEL)
        save_file({name: tensor.detach().contiguous() for name, tensor in tensors.items()}, draft / _TENSORS)
        progress.model_copy(update={"optimizer": plain, "loss_scaler": scaler}).write(draft / _PROGRESS)
    prune(directory, learner.task.training.keep_checkpoints)


def prune(directory: Path, keep: int) -> None:
    """Remove all but the newest checkpoints, and whatever a killed run left half done."""
    for old in checkpoints(directory)[:-keep]:
        # Renamed first, so that a kill never leaves part of a checkpoint under a checkpoint's name.
        old.rename(old.with_name(f".{old.name}.removed"))
    for leftover in directory.glob(".checkpoint-*"):
        shutil.rmtree(leftover)


def restore(learner: Learner, directory: Path, progress: Progress) -> None:
    file = directory / f"checkpoint-{progress.step}" / _TENSORS
    try:
        tensors = load_file(file)
    except (SafetensorError, OSError):
        raise refuse("this checkpoint is damaged", file=file, fix=_START_OVER) from None
    for name, tensor in learnt(learner).items():
        saved = tensors.pop(f"learner/{name}", None)
        if saved is None or saved.shape != tensor.shape:
            raise refuse(f"this checkpoint does not fit the model's '{name}'", file=file, fix=_START_OVER)
        tensor.detach().copy_(saved)
    state = {index: dict(values) for index, values in progress.optimizer.items()}
    for name, tensor in tensors.items():
        index, _, key = name.partition("/")
        state.setdefault(int(index), {})[key] = tensor.clone()
    optimizer = learner.trainer.optimizers[0]
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    learner.trainer.precision_plugin.load_state_dict(progress.loss_scaler)


def learnt(learner: Learner) -> dict[str, Tensor]:
    """What training can change: a frozen base model is left out, and tied weights appear once."""
    persistent = learner.state_dict().keys()
    return {
        **{name: parameter for name, parameter in learner.named_parameters() if parameter.requires_grad},
        **{name: buffer for name, buffer in learner.named_buffers() if name in persistent},
    }
