"""The prediction cache: a predictor's raw outputs, a chunk to a line, so that an evaluation can resume."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec

from maatml.errors import refuse
from maatml.records.files import write_atomically
from maatml.registry import Predictions


class Chunk(msgspec.Struct):
    outputs: list[Any]
    labels: list[str]
    flags: dict[str, list[bool]]
    schema_version: Literal["predictions/v1"] = "predictions/v1"


def as_chunk(predictions: Predictions) -> Chunk:
    """The outputs as JSON holds them, so that fresh ones and cached ones are measured alike."""
    try:
        data = msgspec.json.encode(vars(predictions), enc_hook=lambda value: value.tolist())
        chunk = msgspec.json.decode(data, type=Chunk)
    except (TypeError, AttributeError, msgspec.MsgspecError):
        fix = "Return Predictions(outputs), where outputs holds a JSON value or an array row for each row."
        raise refuse("the predictor's outputs cannot be stored as JSON", fix=fix) from None
    if any(len(marks) != len(chunk.outputs) for marks in chunk.flags.values()):
        raise refuse("each of the predictor's flags must have one mark for each row")
    return chunk


def joined(chunks: Sequence[Chunk]) -> Predictions:
    names = dict.fromkeys(name for chunk in chunks for name in chunk.flags)
    return Predictions(
        [output for chunk in chunks for output in chunk.outputs],
        chunks[0].labels if chunks else (),
        {
            name: [mark for it in chunks for mark in it.flags.get(name, [False] * len(it.outputs))]
            for name in names
        },
    )


def read_chunks(path: Path) -> list[Chunk]:
    """The whole chunks that the file starts with. A kill may have cut the last one short."""
    chunks = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            chunks.append(msgspec.json.decode(line, type=Chunk))
        except msgspec.MsgspecError:
            break
    return chunks


@contextmanager
def extending(path: Path, chunks: list[Chunk]) -> Iterator[Callable[[Chunk], None]]:
    """Yield a function that adds a chunk to `chunks` and to their file. The caller holds the cache's lock."""
    encoder = msgspec.json.Encoder()
    write_atomically(path, encoder.encode_lines(chunks))
    with path.open("ab") as stream:

        def add(chunk: Chunk) -> None:
            stream.write(encoder.encode_lines([chunk]))
            stream.flush()
            chunks.append(chunk)

        yield add
