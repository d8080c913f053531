"""`score` with its default intervals, as a whole process."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Comparison
from benchmarks.score_tables import TASKS, side_by_side


def run(bench: Bench) -> Iterator[Comparison]:
    return (side_by_side(bench, task, bench.scaled(100_000), 1000) for task in TASKS)
