"""Writing a view to the terminal."""

import sys

from rich import box, table, text
from rich.console import Console

from maatml.render.blocks import Block, Code, Heading, Table, Text, Tone, View, visible

_STYLES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "pass": "bold green",
    "fail": "bold red",
    "investigate": "bold yellow",
}

# A log or a pipe has no width, and must not have its cells folded to fit one.
_UNBOUNDED = 10_000


def show(view: View) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _UNBOUNDED)
    previous: Block | None = None
    for block in view:
        if (previous and (isinstance(block, Heading) or isinstance(previous, Table))) or (
            isinstance(block, Table) and isinstance(previous, Text | Code)
        ):
            console.print()
        console.print(_drawn(block), soft_wrap=not isinstance(block, Table))
        previous = block


def _drawn(block: Block | str) -> text.Text | table.Table:
    if isinstance(block, str):
        return text.Text(visible(block))
    if isinstance(block, Text):
        return text.Text(visible(block.text), _STYLES[block.tone])
    if isinstance(block, Heading):
        return text.Text(visible(block.text), "bold")
    if isinstance(block, Code):
        return text.Text("\n".join(f"    {line}" for line in visible(block.text).splitlines()), "cyan")
    drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in block.columns:
        drawn.add_column(_drawn(column), overflow="fold")
    for row in block.rows:
        drawn.add_row(*map(_drawn, row))
    return drawn
