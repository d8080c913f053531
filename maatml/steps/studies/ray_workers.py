"""Jobs on Ray, whose workers share no disk with the study: inputs go out, and runs come back, as bundles."""

import os
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from maatml.errors import refuse
from maatml.progress import log
from maatml.records.output import Output
from maatml.records.runs import Runs
from maatml.steps.bundles.adoption import receive
from maatml.steps.bundles.packing import write_bundle
from maatml.steps.studies.job_inputs import pack_inputs, unpack_inputs
from maatml.steps.studies.jobs import Orders
from maatml.steps.training import cause_of

_PIECE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class _Consignment:
    """A job as a worker gets it. Each bundle is a list of pieces in Ray's object store."""

    orders: Orders
    inputs: list[Any]
    runs: dict[int, list[Any]]
    returns: Any

    def __call__(self, number: int) -> None:
        with TemporaryDirectory(prefix="maatml-") as name:
            scratch = Path(name)
            orders = unpack_inputs(self.orders, _fetched(self.inputs, scratch / "inputs"), scratch / "files")
            output, run_id = Output(orders.folder), orders.jobs[number].run_id
            receive(output, _fetched(self.runs[number], scratch / "run"))
            orders(number)
            _pack_run(output, run_id, scratch / "run")
            # Sent now, not returned: Hydra loses every return value if any one job is killed.
            parcel = secrets.token_hex(8)
            for piece in _pieces(scratch / "run"):
                self.returns.put((parcel, piece))
            self.returns.put((parcel, b""))


@contextmanager
def on_ray(init: dict[str, Any], orders: Orders) -> Iterator[_Consignment]:
    """Yield the job to launch, and take in each run as it comes back."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray
    from ray.util.queue import Queue

    output = Output(orders.folder)
    with ExitStack() as stack:
        if not ray.is_initialized():
            try:
                ray.init(**init)
            except (ConnectionError, RuntimeError, TypeError, ValueError) as error:
                raise refuse(f"Ray did not start: {error}", fix="See hydra.launcher.ray.init.") from None
            stack.callback(ray.shutdown)
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".ray-", dir=output.root)))
        inputs = list(map(ray.put, _pieces(pack_inputs(orders, scratch / "out"))))
        runs = {
            number: list(map(ray.put, _pieces(_pack_run(output, order.run_id, scratch / "out"))))
            for number, order in orders.jobs.items()
        }
        returns = Queue(maxsize=4, actor_options={"num_cpus": 0})
        stack.callback(returns.shutdown)
        collector = stack.enter_context(ThreadPoolExecutor(1)).submit(_collect, returns, output, scratch)
        stack.callback(returns.put, None)
        yield _Consignment(orders, inputs, runs, returns)
    collector.result()


def _collect(returns: Any, output: Output, scratch: Path) -> None:
    # It drains the queue whatever happens, or workers would wait on it for ever.
    for parcel, piece in iter(returns.get, None):
        try:
            with (scratch / parcel).open("ab") as stream:
                stream.write(piece)
            if not piece:
                receive(output, scratch / parcel)
                (scratch / parcel).unlink()
        except Exception as error:
            log.warning("a run that came back could not be taken in: %s", cause_of(error))


def _pack_run(output: Output, run_id: str, target: Path) -> Path:
    run = Runs(output).find(run_id)
    write_bundle(output, run, target, with_checkpoints=run.status != "finished")
    return target


def _pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from iter(partial(stream.read, _PIECE_BYTES), b"")


def _fetched(pieces: list[Any], target: Path) -> Path:
    import ray

    with target.open("wb") as stream:
        stream.writelines(map(ray.get, pieces))
    return target
