"""`gates derive`, the threshold sweep and `ship-check` over a million evaluated rows in 1,000 groups."""

import json
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import Bench, Comparison
from maatml import steps
from maatml.measure.storage import load_outcomes
from maatml.records.reports import Report

GROUPS = 1_000
_MODEL = """\
name: million
model_id: million
version: 0.1.0
architecture: classifier
dataset:
  seed_samples: train.jsonl
  val_samples: val.jsonl
  benchmark_samples: test.jsonl
  features: [x, y]
  split_ratios: [1, 0, 0]
evaluation:
  gates: {all_layers_pass_rate: 0.5}
  operating_point: {objective: recall, budget: {metric: false_positive_rate, max: 0.1}}
"""


def run(bench: Bench) -> Iterator[Comparison]:
    rows = bench.scaled(1_000_000)
    ours, peers = bench.folder / f"ours-{rows}", bench.folder / f"peer-{rows}"
    if not (peers / "model.yml").exists():
        _as_the_peer_stores_it(ours, _evaluated(ours, rows), peers)
    baseline, candidate = (listed.run_id for listed in steps.runs(ours).runs[-2:])
    costs = bench.time(
        bench.ours("gates", "derive", ours), bench.peer("gates", "derive", peers, "--run", "run")
    )
    yield Comparison(f"gates derive, {rows:,} rows", costs[0], costs[1])
    sweep, check = bench.time(
        bench.ours("operating-point", "derive", ours),
        replace(bench.ours("ship-check", ours, candidate, baseline), exits=(0, 1)),
    )
    yield Comparison(f"operating-point derive, {rows:,} rows", sweep)
    yield Comparison(f"ship-check, {rows:,} rows", check)


def _evaluated(folder: Path, rows: int) -> Report:
    folder.mkdir(exist_ok=True)
    (folder / "model.yml").write_text(_MODEL)
    generator = random.Random(0)
    for split, size in (("train", 5_000), ("val", rows), ("test", rows)):
        with (folder / f"{split}.jsonl").open("w") as stream:
            for number in range(size):
                x, y, noise = (generator.gauss() for _ in range(3))
                row = {
                    "sample_id": f"{split}-{number}",
                    "family": f"{split}-{number % GROUPS}",
                    "x": x,
                    "y": y,
                }
                stream.write(json.dumps(row | {"expected": "yes" if x + y + noise > 0 else "no"}) + "\n")
    for seed in (0, 1):
        steps.train(folder, seed=seed)
        report = steps.evaluate(folder)
    steps.evaluate(folder, split="val")
    return report


def _as_the_peer_stores_it(ours: Path, report: Report, folder: Path) -> None:
    """The same passes in the same groups, in the files that the peer's `evaluate --cache` writes."""
    outcomes = load_outcomes(ours / "output/eval/outcomes", report.outcomes or "")
    (folder / "output/eval").mkdir(parents=True, exist_ok=True)
    name, count = "all_layers_pass_rate", report.counts["all_layers_pass_rate"]
    extras = {"predictions_cache": "run.predictions.jsonl", "split_sha256": "0" * 64}
    stored = {
        "report_version": 1,
        "name": "million",
        "model_id": "million",
        "task": "",
        "dataset": "test.jsonl",
    }
    stored |= {"n": report.rows, "metrics": {name: count.k / count.n}, "counts": {name: dict(count)}}
    (folder / "output/eval/run.json").write_text(json.dumps(stored | {"extras": extras}))
    with (folder / "output/eval/run.predictions.jsonl").open("w") as stream:
        header = {"kind": "maatml.predictions/1", "limit": None, "n": report.rows, "split": "test"}
        stream.write(json.dumps(header | {"report": "run.json", "split_sha256": "0" * 64}) + "\n")
        groups, passes = outcomes.columns["family"].codes.tolist(), outcomes.layers["equals"].tolist()
        for sample, group, passed in zip(outcomes.ids, groups, passes, strict=True):
            row = {"sample_id": sample, "family": f"g{group}", "expected": "yes"}
            stream.write(json.dumps({"sample_id": sample, "ok": passed, "output": "yes", "row": row}) + "\n")
    (folder / "model.yml").write_text(_MODEL)
