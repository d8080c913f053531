"""Adds a snapshot of today's formats: python -m tests.stored.make NAME. An earlier one is never remade."""

import os
import random
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import maatml, write_rows

MODEL = """\
name: stored
architecture: classifier
dataset:
  seed_samples: rows.jsonl
  blind_samples: blind.jsonl
  features: [size]
  split_ratios: [0.5, 0.2, 0.3]
training: {hidden_size: 4, max_steps: 60, keep_checkpoints: 1}
logger: {kind: none}
evaluation:
  gates: {accuracy: 0.5}
  operating_point: {objective: recall, budget: {metric: false_positive_rate, max: 0.4}, grid: [0.3, 0.5]}
"""
COMMANDS = """\
train model --seeds 1
evaluate model --split val
operating-point derive model --write --confirm-on-test
gates derive model --write
evaluate model --blind
ship-check model
export model
runs model --pack latest
predict {export} model/blind.jsonl --out answers.jsonl
score table.jsonl --policy policy.yaml --out receipt.json
cohort create traces.jsonl --out cohort.json --scores scores.jsonl --tolerance 0.5
"""


def rows(prefix, count):
    rng = random.Random(prefix)
    for number in range(count):
        is_large = number % 2 == 0
        size = round(rng.gauss(3 * is_large, 1), 3)
        note = f"{rng.choice(['a box', 'a crate'])} {prefix}{number}"
        yield {"sample_id": f"{prefix}{number}", "request": note, "size": size, "expected": is_large}


def trace(number):
    call = {"id": "1", "function": {"name": ["get_order", "cancel_order"][number % 2], "arguments": "{}"}}
    messages = [{"role": "user", "content": "hello"}, {"role": "assistant", "tool_calls": [call]}]
    return {"id": f"t{number}", "messages": [*messages, {"role": "assistant", "content": "done"}]}


def make(target):
    write_rows(Path("model/rows.jsonl"), rows("r", 130))
    write_rows(Path("model/blind.jsonl"), rows("b", 30))
    Path("model/model.yml").write_text(MODEL)
    write_rows(Path("table.jsonl"), [{"target": n % 7 + 0.5, "prediction": n % 7 + n % 3} for n in range(30)])
    Path("policy.yaml").write_text("schema_version: quality-policy/v1\nmetric: {rmse: {max_ci_upper: 2}}\n")
    write_rows(Path("traces.jsonl"), map(trace, range(24)))
    write_rows(Path("scores.jsonl"), [{"sample_id": f"t{n}", "score": int(n % 3 > 0)} for n in range(24)])
    for command in COMMANDS.splitlines():
        maatml(*command.format(export=next(Path().glob("model/output/export/*"), None)).split())
    shutil.copytree(".", target, ignore=shutil.ignore_patterns(".*", "checkpoint-*"))


if __name__ == "__main__":
    target = Path(__file__).resolve().parent / sys.argv[1]
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        make(target)
