"""Writing each population's rows, from the spool, to its own file."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import compress
from pathlib import Path

import msgspec
import numpy as np

from maatml.data.background import in_background
from maatml.data.corpus import Corpus
from maatml.data.identity import MadeIds

_CHUNK_BYTES = 1 << 20


def write_splits(corpus: Corpus, made: MadeIds, id_field: str, files: Sequence[Path]) -> list[str]:
    """Fill `files`, which are in the order of POPULATIONS, and give the SHA-256 of each."""
    digests = [hashlib.sha256() for _ in files]
    with ExitStack() as stack:
        spool = stack.enter_context(corpus.spool.open("rb", buffering=_CHUNK_BYTES))
        streams = [stack.enter_context(file.open("wb")) for file in files]
        queue, start = stack.enter_context(in_background()), 0
        while lines := spool.readlines(_CHUNK_BYTES):
            _add_ids(lines, start, made, id_field)
            places = corpus.places[start : start + len(lines)]
            for place in range(len(files)):
                data = b"".join(compress(lines, (places == place).tolist()))
                queue(streams[place].write, data)
                digests[place].update(data)
            start += len(lines)
    return [digest.hexdigest() for digest in digests]


def _add_ids(lines: list[bytes], start: int, made: MadeIds, id_field: str) -> None:
    unnamed = np.flatnonzero(made.numbers[start : start + len(lines)])
    for row, name in zip(unnamed.tolist(), made.of(unnamed + start), strict=True):
        lines[row] = msgspec.json.encode({**msgspec.json.decode(lines[row]), id_field: name}) + b"\n"
