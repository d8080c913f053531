"""The program, and the options that every command shares."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from maatml import __version__
from maatml.cli.answers import Result, answer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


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
                from maatml.cli.publishing import Outlets

                call = partial(Outlets(context.command_path, *files).around, call)
            raise typer.Exit(answer(call, as_json, debug or context.obj))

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
