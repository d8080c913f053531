"""A benchmark file keeps its rows for good, so that floors go on naming the population they came from."""

from collections.abc import Sequence
from pathlib import Path

from maatml.data.problems import refuse_key
from maatml.records.corpus import Benchmark, InputFile

BENCHMARK = "benchmark.json"


def known_benchmarks(prepared: Path, inputs: Sequence[InputFile]) -> dict[str, InputFile]:
    """Every benchmark file that this folder has been prepared with. One whose rows changed is refused."""
    record = prepared / BENCHMARK
    known = dict(Benchmark.read(record).files) if _is_ours(record) else {}
    for file in inputs:
        if file.role != "benchmark_samples":
            continue
        earlier = known.get(file.path, file)
        if earlier.sha256 != file.sha256 and earlier.digest != file.digest:
            message = f"{file.path} was edited in place: its rows are not the {earlier.rows:,} it had before"
            fix = "Restore it, and name a new file here for the new rows: a new file is a new version."
            raise refuse_key("benchmark_samples", message, fix)
        known[file.path] = file
    return known


def _is_ours(record: Path) -> bool:
    """maatml 0.14 leaves a file of the same name, in a format of its own."""
    return record.is_file() and b'"maatml-benchmark/' in record.read_bytes()
