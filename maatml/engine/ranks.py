"""One run on several devices: a worker process for each, watched from the caller's process.

Lightning's own launcher would run the command line again, which a library or a sweep's job cannot have.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from maatml.engine.job import Fitted, Job
from maatml.errors import Refusal, refuse
from maatml.progress import log, track

# A worker that fails breaks its peers' connections, so the first error to arrive may not be the cause.
_SECONDS_FOR_THE_CAUSE = 2.0

_Worker = subprocess.Popen[bytes]


def fit_on_ranks(job: Job) -> Fitted:
    meeting = job.directory / ".ranks"
    shutil.rmtree(meeting, ignore_errors=True)
    meeting.mkdir(parents=True)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, meeting, ignore_errors=True)
        workers = dict(_start(rank, job.trainer.devices, stack) for rank in range(job.trainer.devices))
        # A plugin's classes exist only once the worker has loaded it, so they travel by name and value.
        bare: Any = None
        portable = replace(job, architecture=bare, task=replace(job.task, training=bare))
        order = (portable, job.architecture.name, job.task.training.model_dump(), meeting)
        for line in workers:
            with suppress(ConnectionError):  # A worker that has died already is found by `_watch`.
                line.send(order)
        return _watch(workers, stack)


def _start(rank: int, count: int, stack: ExitStack) -> tuple[Connection, _Worker]:
    ours, theirs = Pipe()
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = {
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "TORCH_CPP_LOG_LEVEL": "ERROR",
        **os.environ,
        "LOCAL_RANK": str(rank),
        "NODE_RANK": "0",
        "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // count)),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    with theirs:
        # -P keeps the working folder, which may hold anyone's files, off the import path.
        command = [sys.executable, "-P", "-m", "maatml.engine.worker", str(theirs.fileno())]
        worker = subprocess.Popen(
            command, env=environment, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, stdout=2
        )
    stack.enter_context(ours)
    stack.enter_context(worker)
    stack.callback(worker.kill)
    return ours, worker


def _watch(workers: dict[Connection, _Worker], stack: ExitStack) -> Fitted:
    """Relay the first worker's notices and progress until every worker has finished, or one has failed."""
    lines = list(workers)
    results: dict[Connection, Any] = {}
    while running := [line for line in lines if line not in results]:
        failures = [result for result in results.values() if isinstance(result, Exception)]
        if not (ready := wait(running, _SECONDS_FOR_THE_CAUSE if failures else None)):
            break
        for line in (line for line in running if line in ready):
            match _receive(line, workers[line]):
                case ("notice", level, text):
                    log.log(level, "%s", text)
                case ("track", description, total):
                    advance = stack.enter_context(track(description, total))
                case ("advance", amount):
                    advance(amount)
                case result:
                    results[line] = result
    _raise_the_cause(list(results.values()))
    fitted: Fitted = results[lines[0]]
    return fitted


def _receive(line: Connection, worker: _Worker) -> Any:
    try:
        return line.recv()
    except (EOFError, ConnectionError):
        return refuse(
            f"a training process ended without a result (exit code {worker.wait()})",
            fix="If memory ran out, lower trainer.devices or training.batch_size. The run can be resumed.",
        )


def _raise_the_cause(results: Sequence[object]) -> None:
    for kind in (Refusal, Exception):
        for result in results:
            if isinstance(result, kind):
                raise result
