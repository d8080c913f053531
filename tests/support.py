"""What tests of several layers share: running commands in-process, and small model folders."""

import io
import json
import random
import shutil
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from maatml.cli import main

PLUGINS = Path(__file__).parent / "folder_plugins"


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def maatml(*words, code=0):
    """Run a command, and require its exit code unless `code` is None."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        finished = Finished(main([*map(str, words)]), out.getvalue(), err.getvalue())
    assert code is None or finished.code == code, f"exit {finished.code}\n{finished.out}\n{finished.err}"
    return finished


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def edit(path, old, new):
    """Replace text in a file, or in a folder's model.yml."""
    path = path / "model.yml" if path.is_dir() else path
    text = path.read_text(encoding="utf-8")
    assert old in text, text
    path.write_text(text.replace(old, new), encoding="utf-8")


def tamper(report):
    """Edit a stored Report into a pass."""
    stored = json.loads(report.read_text())
    stored["metrics"]["accuracy"] = 0.999
    report.write_text(json.dumps(stored))


def scored_rows(prefix, size, seed=0):
    """Rows whose columns `good`, `fair` and `poor` are probabilities of 'yes', of falling quality."""
    rng = random.Random(f"{prefix}{seed}")
    rows = []
    for number in range(size):
        is_yes = number % 2 == 0
        scores = {
            name: round(min(max(rng.gauss(0.5 + (gap if is_yes else -gap), 0.15), 0.01), 0.99), 2)
            for name, gap in (("good", 0.25), ("fair", 0.12), ("poor", 0.0))
        }
        row = {"sample_id": f"{prefix}{number:04}", "request": f"row {prefix} {number}", "flat": 0.3}
        rows.append(row | scores | {"site": "ab"[number // 2 % 2], "expected": "yes" if is_yes else "no"})
    return rows


def echo_folder(folder, evaluation="gates: {accuracy: 0.8}", *, dataset="", rest="", test_rows=None):
    """A binary classifier that answers with the column `training.column`, so that a test sets its quality."""
    write_rows(folder / "train.jsonl", scored_rows("train", 40))
    write_rows(folder / "val.jsonl", scored_rows("val", 200))
    write_rows(folder / "test.jsonl", test_rows or scored_rows("test", 200))
    write_rows(folder / "blind.jsonl", scored_rows("blind", 100))
    shutil.copyfile(PLUGINS / "echo.py", folder / "echo.py")
    lines = [
        "name: echo",
        "architecture: echo",
        "plugins: [./echo.py]",
        "dataset:",
        "  seed_samples: train.jsonl",
        "  val_samples: val.jsonl",
        "  benchmark_samples: test.jsonl",
        "  blind_samples: blind.jsonl",
        "  split_ratios: [1, 0, 0]",
        textwrap.indent(textwrap.dedent(dataset), "  "),
        "evaluation:",
        textwrap.indent(textwrap.dedent(evaluation), "  "),
        textwrap.dedent(rest),
    ]
    (folder / "model.yml").write_text("\n".join(filter(None, lines)) + "\n", encoding="utf-8")
    return folder
