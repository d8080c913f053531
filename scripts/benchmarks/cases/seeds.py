"""A study of five seeds of the bundled classifier, beside a `train` and an `evaluate` for each."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, Command, Comparison
from maatml.records.evaluations import Evaluations
from maatml.records.output import Output
from maatml.records.runs import Runs

SEEDS = 5


def run(bench: Bench) -> Iterator[Comparison]:
    folders = study, apart = bench.folder / "study", bench.folder / "apart"
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run(bench.ours("init", folder).arguments, check=True, capture_output=True)
    commands = [
        command
        for seed in range(SEEDS)
        for command in (bench.ours("train", apart, "--seed", str(seed)), bench.ours("evaluate", apart))
    ]
    in_turn = " && ".join(shlex.join(map(str, command.arguments)) for command in commands)
    costs = bench.time(
        bench.ours("train", study, "--seeds", str(SEEDS)).clearing(study / "output"),
        Command(["sh", "-c", in_turn]).clearing(apart / "output"),
    )
    if _results(study) != _results(apart):
        sys.exit("The study and the separate commands gave different weights or outcomes.")
    yield Comparison(f"train and evaluate {SEEDS} seeds", costs[0], costs[1], "our separate commands")


def _results(folder: Path) -> list[tuple[str | None, str | None]]:
    output = Output(folder)
    reports = ((run, Evaluations(output).evidence(run.run_id, run.tier)) for run in Runs(output).all())
    return [(run.weights_hash, report.outcomes if report else None) for run, report in reports]
