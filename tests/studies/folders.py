"""Echo folders in which something happens as a job builds its model, and what their records say."""

import json
import textwrap

from maatml.records.output import Output
from maatml.records.runs import Runs
from tests.support import echo_folder

_ON_BUILD = """

import dataclasses, os, pathlib
FOLDER = pathlib.Path(__file__).parent

def answering(task, column):
    return dataclasses.replace(task, training=task.training.model_copy(update={{"column": column}}))

@register_architecture("echo", kind="classification", training=EchoTraining)
def eventful(task, rows):
    seed = task.training.seed
{event}
    return build(task, rows)
"""

BY_SEED = "task = answering(task, ['good', 'fair', 'poor'][seed])"


def eventful_folder(folder, event, **settings):
    """`event` is Python that sees `task`, `seed` and `FOLDER`."""
    echo_folder(folder, **settings)
    extend_plugin(folder, _ON_BUILD.format(event=textwrap.indent(textwrap.dedent(event), "    ")))
    return folder


def extend_plugin(folder, code):
    with (folder / "echo.py").open("a") as plugin:
        plugin.write(textwrap.dedent(code))


def recorded(folder):
    return Runs(Output(folder)).all()


def accuracy(folder, split, column):
    """Worked out from the rows alone."""
    rows = [json.loads(line) for line in (folder / f"{split}.jsonl").read_text().splitlines()]
    return sum((row[column] >= 0.5) == (row["expected"] == "yes") for row in rows) / len(rows)


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
