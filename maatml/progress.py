"""Progress of long work. It goes to stderr, as do the notices that `log` carries."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("maatml")

Advance = Callable[[int], None]

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def track(description: str, total: int | None) -> Iterator[Advance]:
    """Yield a function to call with each amount of work done: a bar on a terminal, else log lines."""
    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        yield _Lines(description, total).advance
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


class _Lines:
    def __init__(self, description: str, total: int | None) -> None:
        self.description, self.total = description, total
        self.done, self.shown = 0, time.monotonic()

    def advance(self, amount: int) -> None:
        self.done += amount
        if time.monotonic() - self.shown >= _SECONDS_BETWEEN_LINES:
            self.shown = time.monotonic()
            share = f"{self.done / self.total:.0%}" if self.total else f"{self.done:,}"
            log.info("%s: %s", self.description, share)
