"""The view of a prepared corpus."""

from maatml.records.corpus import CorpusLock
from maatml.render.blocks import Table, Text, View


def corpus_view(lock: CorpusLock) -> View:
    yield Table(("population", "rows"), [(name, f"{it.rows:,}") for name, it in lock.populations.items()])
    yield Text(f"Benchmark version {lock.benchmark_version}", "quiet")
