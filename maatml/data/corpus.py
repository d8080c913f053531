"""Every row of a dataset as a few hashes, read in one pass. The rows themselves wait in a spool file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from maatml.cells import Row
from maatml.data.background import in_background
from maatml.data.contents import Contents
from maatml.data.dataset_files import read_contents
from maatml.data.dealing import HOME, Dealer, Places
from maatml.data.fingerprints import NOTHING, Hashes, hash_texts, key
from maatml.data.problems import refuse_key
from maatml.data.sources import Source
from maatml.data.tables import line_numbers
from maatml.errors import suggest
from maatml.plan.dataset import Dataset
from maatml.progress import track
from maatml.task import MESSAGES


@dataclass
class Corpus:
    spool: Path
    spans: dict[Source, slice]
    """Where each file's rows stand in the arrays."""
    lines: NDArray[np.int64]
    ids: Hashes
    contents: Hashes
    inputs: Hashes
    has_text: NDArray[np.bool_]
    places: Places
    groups: dict[str, Hashes]
    credits: Counter[str]
    """How many rows name each entry of the attribution table."""

    def origin(self, row: int) -> tuple[Source, int]:
        source = next(source for source, span in self.spans.items() if row < span.stop)
        return source, int(self.lines[row])

    def where(self, row: int) -> str:
        source, line = self.origin(row)
        return f"{source.name}:{line}"

    def values(self, field: str, rows: Sequence[int]) -> list[str]:
        """The ids or groups of a few rows, for a message."""
        wanted = set(rows)
        with self.spool.open("rb") as stream:
            lines = enumerate(islice(stream, max(wanted) + 1))
            found: dict[int, Row] = {row: msgspec.json.decode(line) for row, line in lines if row in wanted}
        return [key(found[row].get(field)) for row in rows]


def read_corpus(sources: Sequence[Source], dataset: Dataset, spool: Path) -> Corpus:
    dealer = Dealer(dataset)
    parts: dict[str, list[NDArray[Any]]] = defaultdict(list)
    groups: dict[str, list[Hashes]] = {field: [] for field in dataset.group_fields()}
    spans, rows, credits = {}, 0, Counter[str]()
    with spool.open("wb") as stream, in_background() as queue, track("Reading rows", None) as advance:
        for source in sources:
            start = rows
            for contents in _checked(source, dataset):
                queue(stream.write, contents.batch.json_lines())
                for name, part in _describe(contents, source, dealer).items():
                    parts[name].append(part)
                for field, hashes in groups.items():
                    hashes.append(hash_texts(contents.keys(field)))
                if dataset.attribution:
                    credits.update(contents.keys(dataset.attribution_field))
                rows += len(contents.batch)
                advance(len(contents.batch))
            spans[source] = slice(start, rows)
    arrays = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    levels = {field: np.concatenate(groups.pop(field)) for field in list(groups)}
    held = {field: hashes for field, hashes in levels.items() if (hashes != NOTHING).any()}
    return Corpus(spool, spans, groups=held, credits=credits, **arrays)


def _describe(contents: Contents, source: Source, dealer: Dealer) -> dict[str, NDArray[Any]]:
    home = HOME.get(source.role)
    return {
        "lines": line_numbers(contents.batch),
        "ids": hash_texts(contents.keys(contents.dataset.id_field)),
        "contents": contents.hashes(),
        "inputs": contents.inputs(),
        "has_text": contents.has_text(),
        "places": dealer.deal(contents) if home is None else np.full(len(contents.batch), home, np.int8),
    }


def _checked(source: Source, dataset: Dataset) -> Iterator[Contents]:
    present: set[str] = set()
    for contents in read_contents(source.path, dataset):
        present.update(contents.batch.columns)
        contents.check()
        yield contents
    for field, setting in dataset.expected_fields().items():
        is_chat = setting == "request_field" and MESSAGES in present
        if field not in present and not is_chat:
            raise refuse_key(setting, f"there is no '{field}' in {source.name}", suggest(field, present))
