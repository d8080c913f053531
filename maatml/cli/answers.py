"""How a command answers: text or JSON on stdout, notices on stderr, and the one mapping to exit codes."""

import json
import logging
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from maatml.errors import Problem, Refusal
from maatml.progress import log

if TYPE_CHECKING:
    from maatml.records.decisions import Decision, Status
    from maatml.render.blocks import View

EXIT_CODES = {"pass": 0, "fail": 1, "investigate": 2}
REFUSED = 2
CRASHED = 3

_EXHAUSTED = re.compile(r"can't allocate memory(: you tried to allocate \d+ bytes)?|out of memory")
_OS_ERROR = re.compile(r"\(os error (\d+)\)")
"""How safetensors and tokenizers, which are written in Rust, tell of a failed write."""


@dataclass(frozen=True)
class Result:
    """What a command hands back: `data` for `--json`, and otherwise a `view` for people."""

    data: Any
    view: "View | str"
    status: "Status" = "pass"
    decisions: "dict[str, Decision] | None" = None
    """What `--junit` reports, where `data` does not hold its Decisions itself."""


def answer(call: Callable[[], Result], as_json: bool, debug: bool) -> int:
    try:
        # A plugin's own prints must not reach the JSON on stdout.
        with _notices(), redirect_stdout(sys.stderr):
            result = call()
        try:
            _print(result, as_json)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has seen enough, as `head` does, and the verdict stands.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Refusal as refusal:
        return _complain(refusal.problems, as_json, REFUSED)
    except (Exception, SystemExit) as error:
        if debug:
            traceback.print_exc()
        if isinstance(error, OSError) and error.strerror:
            return _complain((Problem(error.strerror, error.filename),), as_json, REFUSED)
        if failed := _OS_ERROR.search(str(error)):
            return _complain((Problem(os.strerror(int(failed[1]))),), as_json, REFUSED)
        return _complain((_crash(error),), as_json, CRASHED)
    return EXIT_CODES[result.status]


def _crash(error: BaseException) -> Problem:
    """The text of an error may quote a row, so its place is told: in a folder plugin, if it passed one."""
    from maatml.registry import FOLDER_PACKAGE

    kind = type(error).__name__
    if isinstance(error, ImportError) or kind.endswith("MemoryError"):
        return Problem(f"{kind}: {error}", fix="--debug shows where.")
    if exhausted := _EXHAUSTED.search(str(error)):  # On a CPU, torch raises a plain RuntimeError.
        return Problem(exhausted[0], fix="Use a smaller model or batch_size, or training.grad_checkpointing.")
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [it for it in frames if it[0].f_globals.get("__name__", "").startswith(FOLDER_PACKAGE)]
    frame, line = (own or frames)[-1]
    fix = "--debug shows its message and traceback."
    return Problem(f"{frame.f_code.co_name} raised {kind}", frame.f_code.co_filename, line, fix)


def _print(result: Result, as_json: bool) -> None:
    if as_json:
        from pydantic_core import to_json

        print(to_json(result.data, indent=2, inf_nan_mode="null", ensure_ascii=True).decode())
    elif isinstance(result.view, str):
        sys.stdout.write(result.view)
    else:
        from maatml.render.terminal import show

        show(result.view)


def _complain(problems: tuple[Problem, ...], as_json: bool, code: int) -> int:
    from maatml.render.blocks import visible

    for problem in problems:
        print(visible(f"error: {problem}"), file=sys.stderr)
    if as_json:
        document = {"error": "\n".join(map(str, problems)), "problems": [asdict(it) for it in problems]}
        print(json.dumps(document, indent=2, default=str))
    return code


class _Notice(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from maatml.render.blocks import visible

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + visible(record.getMessage()), file=sys.stderr)


@contextmanager
def _notices() -> Iterator[None]:
    handler, before = _Notice(), (log.level, log.propagate)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]
