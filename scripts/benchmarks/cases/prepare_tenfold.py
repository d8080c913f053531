"""Ten million rows beside one million: linear time shows as 0.1x. It needs 10 GB of disk."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Comparison
from benchmarks.cameras import model_folder


def run(bench: Bench) -> Iterator[Comparison]:
    rows = bench.scaled(1_000_000)
    folders = [model_folder(bench.folder, "ours", size) for size in (10 * rows, rows)]
    commands = [bench.ours("prepare", folder).clearing(folder / "output") for folder in folders]
    large, small = bench.time(*commands, repeat=1)
    yield Comparison(f"prepare, {10 * rows:,} rows", large, small, f"our {rows:,} rows")
