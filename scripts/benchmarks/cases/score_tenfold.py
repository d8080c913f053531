"""`score` on a million rows, for its memory. The script could not do more resamples in reasonable time."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Comparison
from benchmarks.score_tables import TASKS, side_by_side


def run(bench: Bench) -> Iterator[Comparison]:
    return (side_by_side(bench, task, bench.scaled(1_000_000), 50) for task in TASKS)
