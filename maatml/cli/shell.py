"""What every command shares: `--json`, `--debug`, notices on stderr, and the one mapping to exit codes."""

import inspect
import json
import logging
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict, dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maatml import __version__
from maatml.errors import Problem, Refusal
from maatml.progress import log

if TYPE_CHECKING:
    from maatml.records.decisions import Decision, Status
    from maatml.render.blocks import View

EXIT_CODES = {"pass": 0, "fail": 1, "investigate": 2}
REFUSED = 2
CRASHED = 3

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@dataclass(frozen=True)
class Result:
    """What a command hands back: `data` for `--json`, and otherwise a `view` for people."""

    data: Any
    view: "View | str"
    status: "Status" = "pass"
    decisions: "dict[str, Decision] | None" = None
    """What `--junit` reports, where `data` does not hold its Decisions itself."""


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _maatml(
    context: typer.Context,
    debug: Annotated[bool, typer.Option("--debug", hidden=True)] = False,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """May this model ship? Exit 0 is pass, 1 is fail, and 2 is investigate or refused."""
    context.obj = debug


def _option(name: str, kind: Any, flag: str, meaning: str) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(flag, metavar=None if kind is bool else "F", help=meaning)]
    default = False if kind is bool else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


_SHARED = (
    inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context),
    _option("as_json", bool, "--json", "Print one JSON document, and nothing else, on stdout."),
    _option("debug", bool, "--debug", "Show the traceback of a crash."),
)
_OUTLETS = (
    _option("junit", Path | None, "--junit", "Also write the verdict as JUnit XML."),
    _option("summary", Path | None, "--summary", "Also write it as Markdown."),
    _option("html", Path | None, "--html", "Also write it as one self-contained page."),
)

Command = Callable[..., Result]


def command(
    name: str, panel: str | None = None, group: typer.Typer = app, *, judges: bool = False
) -> Callable[[Command], Command]:
    """Register a function as a command, with the shared options. One that `judges` gets the outlets too."""

    def register(function: Command) -> Command:
        @wraps(function)
        def invoke(*, context: typer.Context, as_json: bool, debug: bool, **options: Any) -> None:
            files = [options.pop(outlet.name, None) for outlet in _OUTLETS]
            call = partial(function, **options)
            if any(files):
                call = partial(_published, call, context.command_path, files)
            raise typer.Exit(_execute(call, as_json, debug or context.obj))

        parameters = [*inspect.signature(function).parameters.values(), *_OUTLETS * judges, *_SHARED]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        group.command(name, rich_help_panel=panel)(invoke)
        return function

    return register


def subcommands(name: str, meaning: str, panel: str) -> typer.Typer:
    group = typer.Typer(no_args_is_help=True, help=meaning)
    app.add_typer(group, name=name, rich_help_panel=panel)
    return group


def _published(call: Callable[[], Result], name: str, files: list[Path | None]) -> Result:
    from maatml.cli.publishing import Outlets, decisions_in

    outlets = Outlets(name, *files)
    # Written first, so that not even a kill leaves an earlier verdict in these files.
    outlets.publish_none([Problem("the command did not finish")])
    try:
        result = call()
    except Refusal as refusal:
        outlets.publish_none(refusal.problems)
        raise
    view = [] if isinstance(result.view, str) else list(result.view)
    outlets.publish(result.decisions or decisions_in(result.data), view)
    return replace(result, view=view)


def _execute(call: Callable[[], Result], as_json: bool, debug: bool) -> int:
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
        return _complain((_crash(error),), as_json, CRASHED)
    return EXIT_CODES[result.status]


def _crash(error: BaseException) -> Problem:
    """What a folder plugin raises may quote a row, so its place is told and its text is not."""
    from maatml.registry import FOLDER_PACKAGE

    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith(FOLDER_PACKAGE):
            message = f"{frame.f_code.co_name} raised {type(error).__name__}"
            return Problem(
                message, frame.f_code.co_filename, line, "--debug shows its message and traceback."
            )
    return Problem(f"{type(error).__name__}: {error}", fix="--debug shows where.")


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

        print(
            "warning: " * (record.levelno >= logging.WARNING) + visible(record.getMessage()), file=sys.stderr
        )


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
