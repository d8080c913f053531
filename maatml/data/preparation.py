"""From source files to populations on disk. Every check comes before the first split is replaced."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from maatml.data.attribution import attribute
from maatml.data.benchmark import BENCHMARK, known_benchmarks
from maatml.data.corpus import Corpus, read_corpus
from maatml.data.dealing import HOME, POPULATIONS, TEST
from maatml.data.fingerprints import digest_rows, distinct
from maatml.data.identity import make_ids, refuse_repeated_ids
from maatml.data.isolation import apply_pins, pin_names, straddlers
from maatml.data.prepared import split_file
from maatml.data.problems import refuse_key
from maatml.data.repeats import settle_repeats
from maatml.data.sources import find_sources, locate
from maatml.data.splits import write_splits
from maatml.digests import digest_file
from maatml.errors import Refusal
from maatml.plan.dataset import FAMILY, Dataset
from maatml.records.corpus import Benchmark, CorpusLock, InputFile, PopulationLock
from maatml.records.files import locked, staged_folder
from maatml.records.output import LOCK, Output


def prepare(folder: Path, dataset: Dataset) -> CorpusLock:
    output = Output(folder)
    with locked(output.lock_of("prepared")), staged_folder(output.prepared) as draft:
        lock = _fill(draft, folder, dataset)
        lock.write(draft / LOCK)
    return lock


def _fill(draft: Path, folder: Path, dataset: Dataset) -> CorpusLock:
    table = locate(folder, "attribution", dataset.attribution) if dataset.attribution else None
    table_sha256 = digest_file(table.path) if table else None
    corpus, hashes = _read(folder, dataset, draft / "spool")
    made = make_ids(corpus, dataset)
    refuse_repeated_ids(corpus, dataset)
    inputs = [
        InputFile(
            role=source.role,
            path=source.name,
            sha256=sha256,
            rows=span.stop - span.start,
            digest=digest_rows(corpus.ids[span], corpus.contents[span]) if source.role in HOME else None,
        )
        for (source, span), sha256 in zip(corpus.spans.items(), hashes, strict=True)
    ]
    benchmarks = known_benchmarks(Output(folder).prepared, inputs)
    attribution = attribute(table, dataset.attribution_field, corpus.credits) if table else []
    apply_pins(corpus, dataset)
    if problems := list(straddlers(corpus.groups, corpus.places, dataset, corpus.values)):
        raise Refusal(*problems)
    _refuse_empty(corpus, dataset)
    repeats = settle_repeats(corpus, dataset)

    names = POPULATIONS if dataset.blind_samples else POPULATIONS[:-1]
    written = write_splits(corpus, made, dataset.id_field, [split_file(draft, name) for name in names])
    corpus.spool.unlink()
    pins = pin_names(dataset.pins.benchmark)
    populations = {}
    for place, name in enumerate(names):
        rows = np.flatnonzero(corpus.places == place)
        groups = corpus.groups.get(field := dataset.cluster_field())
        count = 0 if groups is None else len(distinct(groups[rows]))
        populations[name] = PopulationLock(
            rows=len(rows),
            digest=digest_rows(corpus.ids[rows], corpus.contents[rows], pins if place == TEST else ()),
            sha256=written[place],
            group_field=field if count else None,
            groups=count or None,
            repeats=repeats[name],
        )
    version = populations["test"].digest
    Benchmark(version=version, rows=populations["test"].rows, pins=pins, files=benchmarks).write(
        draft / BENCHMARK
    )
    return CorpusLock(
        settings=dataset.split_settings(),
        inputs=inputs,
        populations=populations,
        benchmark_version=version,
        attribution=attribution,
        attribution_sha256=table_sha256,
    )


def _read(folder: Path, dataset: Dataset, spool: Path) -> tuple[Corpus, list[str]]:
    """The rows, and the SHA-256 of each file that they came from."""
    sources = find_sources(folder, dataset)
    stamps = [source.path.stat().st_mtime_ns for source in sources]
    with ThreadPoolExecutor(1) as background:
        hashes = background.map(digest_file, [source.path for source in sources])
        corpus = read_corpus(sources, dataset, spool)
    for source, stamp in zip(sources, stamps, strict=True):
        if source.path.stat().st_mtime_ns != stamp:
            raise refuse_key(source.role, f"{source.name} changed while it was being read", "Prepare again.")
    return corpus, list(hashes)


def _refuse_empty(corpus: Corpus, dataset: Dataset) -> None:
    for place, ratio in enumerate(dataset.split_ratios):
        if ratio and not (corpus.places == place).any():
            field = dataset.dealing_level() or FAMILY
            groups = corpus.groups.get(field)
            dealt = (
                f"{len(corpus.ids):,} rows" if groups is None else f"{len(distinct(groups)):,} {field} groups"
            )
            message = f"{POPULATIONS[place]} should have rows, but none of the {dealt} falls to it"
            fix = "Add data, change the ratios, deal anew with dataset.seed, or set dataset.pins."
            raise refuse_key("split_ratios", message, fix)
