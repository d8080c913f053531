"""Synthetic prediction tables, and `score` timed on one beside a script written by hand."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench, Command, Comparison

TASKS = ("binary", "multiclass", "regression")
_AGAINST = {"regression": "a vectorised NumPy bootstrap"}


def write_table(path: Path, task: str, rows: int) -> Path:
    rng = np.random.default_rng(0)
    if task == "regression":
        target = rng.normal(50, 10, rows)
        results = {"prediction": target + rng.normal(0, 4, rows)}
    else:
        classes = 2 if task == "binary" else 5
        target = rng.integers(classes, size=rows)
        odds = np.exp(rng.normal(size=(rows, classes)) + 1.5 * np.eye(classes)[target])
        shares = (odds / odds.sum(axis=1, keepdims=True)).T
        results = {"prediction": shares[1]} if classes == 2 else {f"p_{n}": it for n, it in enumerate(shares)}
    table = np.column_stack([np.arange(rows), target, *results.values()])
    header = ",".join(["sample_id", "target", *results])
    np.savetxt(path, table, ["row-%07d", *["%.7g"] * (table.shape[1] - 1)], ",", header=header, comments="")
    return path


def side_by_side(bench: Bench, task: str, rows: int, resamples: int) -> Comparison:
    """maatml resamples influence values (a bootstrap-t), and the script works each metric out again."""
    table = write_table(bench.folder / f"{task}.csv", task, rows)
    ours = bench.ours("score", table, "--out", f"{task}.json", f"uncertainty.resamples={resamples}")
    script = Path(__file__).with_name("score_by_hand.py")
    theirs = Command([sys.executable, "-I", script, task, table, str(resamples)])
    # The script takes minutes, in which noise averages out.
    (our_cost,), (their_cost,) = bench.time(ours), bench.time(theirs, repeat=1)
    against = _AGAINST.get(task, "scipy.stats.bootstrap over scikit-learn")
    return Comparison(f"score, {rows:,} {task} rows, {resamples:,} resamples", our_cost, their_cost, against)
