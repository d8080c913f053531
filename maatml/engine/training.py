"""Training: a Job in, weights and checkpoints on disk."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import torch
from lightning.pytorch.strategies import DDPStrategy

from maatml.engine.batches import TrainBatches, ValBatches, seed_generators
from maatml.engine.checkpoints import MODEL, checkpoints, read_progress
from maatml.engine.course import Course
from maatml.engine.devices import choose_devices
from maatml.engine.job import Fitted, Job, Point
from maatml.engine.learner import Learner
from maatml.engine.leftovers import clear_leftovers, note_if_large
from maatml.engine.loggers import open_logger, require_logger
from maatml.engine.products import fast_products
from maatml.engine.quiet import quiet_trainer
from maatml.engine.ranks import fit_on_ranks
from maatml.engine.schedule import Schedule
from maatml.errors import refuse
from maatml.progress import Advance, track

Track = Callable[[str, int], AbstractContextManager[Advance]]

_PRECISIONS = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}
_CURVE_POINTS = 200


def fit(job: Job) -> Fitted:
    """Train, from the newest checkpoint in the job's directory if it has one."""
    devices = choose_devices(job.trainer)
    require_logger(job.logger)
    if not job.train:
        raise refuse("there are no rows to train on")
    if job.task.training.precision == "fp16" and devices[0].type == "cpu":
        raise refuse("fp16 needs a GPU", fix="Use training.precision=fp32 or training.precision=bf16.")
    return fit_rank(job, 0, track) if len(devices) == 1 else fit_on_ranks(job)


def fit_rank(job: Job, rank: int, track: Track) -> Fitted:
    """One process's part in a run. The first writes every file."""
    devices = choose_devices(job.trainer)
    clear_leftovers()
    with fast_products(devices[rank]):
        return _fit(job, devices, rank, track)


def _fit(job: Job, devices: Sequence[torch.device], rank: int, track: Track) -> Fitted:
    seed_generators(devices[rank], job.task.training.seed)
    learner = _build(job)
    training = learner.task.training
    schedule = Schedule(training, len(job.train), len(devices))
    start = read_progress(job.directory, schedule.steps)
    batches = TrainBatches(learner, learner.encode(job.train), schedule, start.step, rank)
    val = ValBatches(learner, job.val)
    with track("Training", schedule.steps) as advance:
        course = Course(learner, schedule, val, job.directory, start, advance)
        with quiet_trainer(
            devices,
            [course],
            strategy=DDPStrategy(find_unused_parameters=True) if len(devices) > 1 else "auto",
            logger=(open_logger(job.logger, job.directory) if rank == 0 else None) or False,
            default_root_dir=job.directory,
            max_epochs=1,
            limit_val_batches=0,
            precision=_PRECISIONS[training.precision],
            accumulate_grad_batches=training.grad_accum,
            gradient_clip_val=learner.max_grad_norm,
        ) as trainer:
            trainer.fit(learner, batches)
    candidates = tuple(folder / MODEL for folder in (*checkpoints(job.directory), job.directory))
    return Fitted(schedule.steps, str(devices[0]), candidates, learner.facts(), _thinned(course.history))


def _build(job: Job) -> Learner:
    name = job.architecture.name
    learner = job.architecture.learner(job.task, job.train)
    if not isinstance(learner, Learner):
        raise refuse(
            f"the architecture '{name}' built a {type(learner).__name__}",
            fix="It must return a subclass of maatml.engine.learner.Learner.",
        )
    if not any(parameter.requires_grad for parameter in learner.parameters()):
        raise refuse(f"the architecture '{name}' built a model with nothing to train")
    note_if_large(learner)
    # A pretrained model loads in evaluation mode, and Lightning leaves it so.
    return learner.train()


def _thinned(history: Sequence[Point]) -> tuple[Point, ...]:
    """Evenly spaced points that end at the last step. Losses on val are rarer, so they are spaced apart."""
    if len(history) <= _CURVE_POINTS:
        return tuple(history)
    validated = [point for point in history if point[2] is not None]
    spaced = (
        points[:: -math.ceil(2 * len(points) / _CURVE_POINTS)] for points in (history, validated) if points
    )
    return tuple(sorted({point for points in spaced for point in points}))
