"""Writing and hashing let go of the interpreter's lock, so a second core can do them meanwhile."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

_JOBS_WAITING = 24


@contextmanager
def in_background() -> Iterator[Callable[[Callable[[bytes], object], bytes], None]]:
    """Yield a function that queues a job on some bytes. Jobs run in order, and any error is raised."""
    waiting: deque[Future[object]] = deque()

    def queue(job: Callable[[bytes], object], data: bytes) -> None:
        waiting.append(worker.submit(job, data))
        if len(waiting) > _JOBS_WAITING:
            waiting.popleft().result()

    with ThreadPoolExecutor(1) as worker:
        yield queue
        for job in waiting:
            job.result()
