"""Writing a view to the terminal."""

import sys

from rich import box, table, text
from rich.console import Console

from maatml.render.blocks import (
    Banner,
    Block,
    Cell,
    Chart,
    Code,
    Heading,
    Table,
    Text,
    Tone,
    View,
    text_of,
    visible,
)

_STYLES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "pass": "bold green",
    "fail": "bold red",
    "investigate": "bold yellow",
}

# A log or a pipe has no width, and must not have its cells folded to fit one.
_UNBOUNDED = 10_000


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit 1 here, which means a failed gate."""
        self.quiet = True
        raise BrokenPipeError


def show(view: View) -> None:
    console = _Console(highlight=False, width=None if sys.stdout.isatty() else _UNBOUNDED)
    previous: Block | None = None
    for block in view:
        if isinstance(block, Chart):
            continue
        opens_table = isinstance(block, Table) and not isinstance(previous, Heading)
        if previous and (opens_table or isinstance(block, Heading | Banner) or isinstance(previous, Table)):
            console.print()
        console.print(_drawn(block), soft_wrap=not isinstance(block, Table))
        previous = block


def _drawn(block: Text | Heading | Code | Table | Banner) -> text.Text | table.Table:
    match block:
        case Heading():
            return text.Text(visible(block.text), "bold")
        case Code():
            return text.Text("\n".join(f"    {line}" for line in visible(block.text).splitlines()), "cyan")
        case Banner():
            details = (_cell(f"- {detail}") for detail in block.details)
            return text.Text("\n").join([_cell(Text(block.text, block.tone)), *details])
        case Table():
            drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
            for column in block.columns:
                drawn.add_column(_cell(column), overflow="fold")
            for row in block.rows:
                drawn.add_row(*map(_cell, row))
            return drawn
    return _cell(block)


def _cell(cell: Cell) -> text.Text:
    return text.Text(visible(text_of(cell)), _STYLES[cell.tone] if isinstance(cell, Text) else "")
