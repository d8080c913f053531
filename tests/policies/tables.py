"""Prediction tables whose metrics are known by construction, and short ways to score and gate them."""

import csv
import json
from pathlib import Path

from tests.support import maatml


def table(name, **columns):
    size = len(next(iter(columns.values())))
    columns = {"sample_id": [f"r{row}" for row in range(size)]} | columns
    with Path(name).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([columns, *zip(*columns.values(), strict=True)])
    return name


def off_by(errors, name="table.csv", baseline=None, **columns):
    """A regression whose rows are off by exactly these amounts."""
    target = [row + 0.5 for row in range(len(errors))]
    sides = {"prediction": errors} | ({} if baseline is None else {"old": baseline})
    predicted = {key: [t + e for t, e in zip(target, side, strict=True)] for key, side in sides.items()}
    return table(name, target=target, **predicted, **columns)


def right_on(correct, name="table.csv", **columns):
    """A binary classifier that is right on just the marked rows."""
    target = [row % 2 for row in range(len(correct))]
    prediction = [0.9 if bool(t) == bool(ok) else 0.1 for t, ok in zip(target, correct, strict=True)]
    return table(name, target=target, prediction=prediction, **columns)


def written(name, content):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return name


def stored(name):
    return json.loads(Path(name).read_text(encoding="utf-8"))


def scored(path, *options, out="report.json"):
    maatml("score", path, *options, "--out", out)
    return out


def gated(report, policy, code, *options):
    """Each rule of the decision, by name."""
    decision = maatml(
        "gate", report, "--policy", written("policy.yaml", policy), "--json", *options, code=code
    )
    return {rule["name"]: rule for rule in decision.json["rules"]}


def statuses(rules):
    return {name: rule["status"] for name, rule in rules.items()}
