"""Folders in the states that several step tests start from."""

import pytest

from maatml import steps
from tests.support import echo_folder, edit, write_rows

PLUGIN = """
from maatml.registry import *

@register_metrics("mine", metrics=[Metric("hits", "higher", "rate"), Metric("odd", "lower")])
def mine(rows):
    if len(rows) > 100:
        print("noise on stdout")
    k, n = sum(it.output == it.row["expected"] for it in rows), len(rows)
    return RESULT
"""


def with_metrics(folder, result, gates="{hits: 0.5}", **options):
    echo_folder(folder, f"metrics: mine\nslices: [site]\ngates: {gates}", **options)
    (folder / "mine.py").write_text(PLUGIN.replace("RESULT", result))
    edit(folder, "[./echo.py]", "[./echo.py, ./mine.py]")
    steps.train(folder)
    return folder


def forbid_inference(monkeypatch):
    monkeypatch.setattr("maatml.engine.prediction.predict", lambda *_: pytest.fail("the model ran"))


def with_benchmark(folder, rows):
    write_rows(folder / "test_v2.jsonl", rows)
    edit(folder, "test.jsonl", "test_v2.jsonl")
    steps.prepare(folder)
