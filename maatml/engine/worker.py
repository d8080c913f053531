"""One process of a run on several devices. `ranks` starts it, and it talks to `ranks` alone."""

import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection

from maatml.engine.job import Fitted
from maatml.errors import Refusal, refuse
from maatml.plan.plugins import load_plugins
from maatml.progress import Advance, log


class _Relay(logging.Handler):
    """Sends the first worker's notices and progress to the caller, and drops the others'."""

    def __init__(self, line: Connection, rank: int) -> None:
        super().__init__()
        self.send = line.send if rank == 0 else lambda _: None

    def emit(self, record: logging.LogRecord) -> None:
        self.send(("notice", record.levelno, record.getMessage()))

    @contextmanager
    def track(self, description: str, total: int) -> Iterator[Advance]:
        self.send(("track", description, total))
        yield lambda amount: self.send(("advance", amount))


def _end_with_the_caller(line: Connection) -> None:
    """The caller sends nothing after the job, so the line stirs only when it closes."""
    line.poll(None)
    os._exit(2)


def _work(line: Connection, rank: int) -> Fitted:
    job, name, training, meeting = line.recv()
    threading.Thread(target=_end_with_the_caller, args=[line], daemon=True).start()
    relay = _Relay(line, rank)
    log.addHandler(relay)
    log.setLevel(logging.INFO)

    from torch import distributed

    from maatml.engine.devices import choose_devices
    from maatml.engine.training import fit_rank

    if not (architecture := load_plugins(job.plugins).architectures.get(name)):
        raise refuse(
            f"the architecture '{name}' is unknown to a new process, so it cannot train on several devices",
            fix="Register it in an installed plugin, or in one that model.yml lists under `plugins`.",
        )
    task = replace(job.task, training=architecture.training.model_validate(training))
    # Meeting through a file needs no free port, and opens none to other machines.
    distributed.init_process_group(
        "nccl" if choose_devices(job.trainer)[rank].type == "cuda" else "gloo",
        store=distributed.FileStore(f"{meeting}/store", job.trainer.devices),  # type: ignore[attr-defined]
        rank=rank,
        world_size=job.trainer.devices,
    )
    return fit_rank(replace(job, architecture=architecture, task=task), rank, relay.track)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the caller ends its workers.
    line = Connection(int(sys.argv[1]))
    try:
        line.send(_work(line, int(os.environ["LOCAL_RANK"])))
    except Refusal as refusal:
        line.send(refusal)
    except Exception as error:
        # The caller may be unable to rebuild the error's own class.
        failure = RuntimeError(f"a training process failed: {type(error).__name__}: {error}")
        failure.add_note(traceback.format_exc())
        line.send(failure)
    os._exit(0)  # An orderly exit could wait for ever on a peer that has failed.


if __name__ == "__main__":
    main()
