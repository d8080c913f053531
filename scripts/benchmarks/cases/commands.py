"""Each command on a model folder, at ten times the rows and ten times the history, beside itself."""

import csv
import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import Bench, Command, Comparison
from maatml import steps

_MODEL = """\
name: topics
architecture: classifier
dataset: {seed_samples: rows.csv, group_by: author}
evaluation:
  slices: [region]
  gates: {accuracy: 0.3, macro_f1: 0.3}
  operating_point: {objective: coverage, budget: {metric: selective_accuracy, min: 0.5}}
"""


def run(bench: Bench) -> Iterator[Comparison]:
    rows = bench.scaled(20_000)
    small, large = (_commands(bench, _folder(bench.folder, rows * times, 2 * times)) for times in (1, 10))
    for name, command in small.items():
        before, after = bench.time(command, large[name])
        yield Comparison(f"{name}, {rows:,} rows", before, after, "itself at ten times")


def _commands(bench: Bench, folder: Path) -> dict[str, Command]:
    first, *_, last = (listed.run_id for listed in steps.runs(folder).runs if listed.verdict)
    export, scratch = folder / "export", folder / "scratch"
    commands = {
        "init --from": ("init", scratch, "--from", folder / "rows.csv", "--target", "expected"),
        "plan": ("plan", folder),
        "diff": ("diff", folder, first),
        "prepare": ("prepare", folder),
        "evaluate, from the cache": ("evaluate", folder, "--run", last),
        "evaluate --no-cache": ("evaluate", folder, "--run", last, "--no-cache"),
        "gates derive": ("gates", "derive", folder, "--run", last),
        "operating-point derive": ("operating-point", "derive", folder, "--run", last),
        "ship-check": ("ship-check", folder, last, first),
        "export": ("export", folder, "--run", last, "--out", export),
        "verify": ("verify", export),
        "predict": ("predict", export, folder / "rows.csv", "--out", folder / "answers.jsonl"),
        "runs": ("runs", folder),
        "runs --pack": ("runs", folder, "--pack", last),
        "report --format html": ("report", folder, "--format", "html"),
        "audit --recompute": ("audit", folder, "--recompute"),
        "train": ("train", folder),
    }
    return {
        name: replace(bench.ours(*words).clearing(scratch), exits=(0, 1)) for name, words in commands.items()
    }


def _folder(work: Path, rows: int, runs: int) -> Path:
    folder = work / str(rows)
    if (folder / "model.yml").exists():
        return folder
    folder.mkdir(exist_ok=True)
    generator = random.Random(0)
    with (folder / "rows.csv").open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["sample_id", "author", "region", "request", "expected"])
        for number in range(rows):
            topic, author = generator.randrange(8), generator.randrange(rows // 20)
            words = [f"word{int(generator.expovariate(0.01)) + topic * 20 * (at % 2)}" for at in range(12)]
            writer.writerow([number, f"a{author}", f"r{author % 12}", " ".join(words), f"topic{topic}"])
    (folder / "model.yml").write_text(_MODEL)
    for seed in range(runs):
        steps.train(folder, seed=seed, overrides=["training.max_steps=100"])
        steps.evaluate(folder, gate=True)
    steps.evaluate(folder, split="val")
    return folder
