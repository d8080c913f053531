"""The entries of a trace file: each line of JSON Lines, or each item of a JSON document."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from maatml.cohorts.behaviour import Malformed
from maatml.errors import refuse
from maatml.records.cohorts import Place

MAX_ENTRY_BYTES = 1 << 30
"""Of a line, or of a file that is one JSON document."""

_BUFFER_BYTES = 1 << 20
_LINES = (".jsonl", ".ndjson")
_KEPT_BESIDE = re.compile(r"(^|[._-])(tags|report)\.json$")
_RECORD = re.compile(rb'\s*{\s*"schema_version":\s*"([a-z-]+)/v')
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ANYTHING = msgspec.json.Decoder()

Data = bytes | msgspec.Raw
Shape = TypeVar("Shape")


def trace_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once, with a folder standing for the JSON files in it."""
    files: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise refuse("no such file", file=path)
        found = list(filter(_may_hold_traces, path.glob("*"))) if path.is_dir() else [path]
        if not found:
            raise refuse("this folder holds no .json or .jsonl file", file=path)
        files |= {file.resolve(): file for file in found}
    return [files[resolved] for resolved in sorted(files)]


def _may_hold_traces(file: Path) -> bool:
    """A cohort, its Report and its tags are often kept in the folder of its traces."""
    if file.suffix.lower() not in (".json", *_LINES) or not file.is_file() or _KEPT_BESIDE.search(file.name):
        return False
    return record_kind(file) not in ("cohort", "cohort-sources", "execution")


def record_kind(file: Path) -> str | None:
    """Which of our own records the file is, by its first key."""
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        found = _RECORD.match(stream.read(128))
    return found[1].decode() if found else None


def entries(file: Path) -> Iterator[tuple[Place, Data]]:
    with file.open("rb", buffering=_BUFFER_BYTES) as stream:
        start = stream.read(_BUFFER_BYTES)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise refuse("it is UTF-16, and JSON must be UTF-8", file=file, fix="Save it as UTF-8.")
        skipped = stream.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
        if _is_one_document(file, start[skipped:].lstrip().partition(b"\n")[0].rstrip()):
            _check_size(Place(file), file.stat().st_size)
            yield from _unpacked(Place(file), stream.read(MAX_ENTRY_BYTES))
            return
        number = 0
        while line := stream.readline(MAX_ENTRY_BYTES):
            number += 1
            if line.startswith(b"{") and len(line) < MAX_ENTRY_BYTES:
                yield Place(file, number), line
            else:
                yield from _unpacked(Place(file, number), line)


def _is_one_document(file: Path, first_line: bytes) -> bool:
    """Either kind is often saved under the other's suffix."""
    if file.suffix.lower() in _LINES:
        return first_line in (b"[", b"{", b"[{")
    return not (first_line.startswith(b"{") and first_line.endswith(b"}"))


def _check_size(place: Place, size: int) -> None:
    if size >= MAX_ENTRY_BYTES:
        message = f"one JSON document may hold up to {MAX_ENTRY_BYTES >> 30} GiB"
        raise refuse(message, file=place.file, line=place.line, fix="Save it as JSON Lines, a run to a line.")


def _unpacked(place: Place, data: bytes) -> Iterator[tuple[Place, Data]]:
    _check_size(place, len(data))
    if data[:4096].lstrip().startswith(b"["):
        try:
            return items(place, "", decoded(_ITEMS, data))
        except Malformed:
            pass  # The reader of entries meets the same fault, and deals with it as with any other.
    return iter([(place, data)] if data and not data.isspace() else [])


def items(place: Place, key: str, values: Iterable[Shape]) -> Iterator[tuple[Place, Shape]]:
    """The values of the list at `key` below `place`, each with its own place."""
    for index, value in enumerate(values):
        yield place._replace(pointer=f"{place.pointer}{key}/{index}"), value


def decoded(decoder: msgspec.json.Decoder[Shape], data: Data) -> Shape:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, ValueError, RecursionError):
        pass
    # Python writes NaN and halves of surrogate pairs, which strict JSON lacks. Its parser also knows lines.
    try:
        value = json.loads(bytes(data).decode(), parse_constant=lambda _: None)
        return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if b"\n" in bytes(data).strip() else ""
        cause = f"broken JSON: {error.msg.removesuffix(' at').lower()} at {line}column {error.colno}"
    except msgspec.DecodeError as error:
        cause = str(error)  # It names types and fields, and never a value.
    except UnicodeDecodeError:
        cause = "it is not UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError:
        cause = "a number is too large"
    raise Malformed(cause)


def keys_of(data: Data) -> set[str]:
    return set(decoded(_FIELDS, data))


def payloads(places: Iterable[Place]) -> Iterator[tuple[Place, Any]]:
    """The whole JSON value at each place. Only an export, which the user has allowed, may ask."""
    wanted: dict[Path, dict[int | None, list[Place]]] = {}
    for place in places:
        wanted.setdefault(place.file, {}).setdefault(place.line, []).append(place)
    for file, lines in wanted.items():
        for entry, data in entries(file):
            below = [
                it for it in lines.get(entry.line, ()) if f"{it.pointer}/".startswith(f"{entry.pointer}/")
            ]
            document = decoded(_ANYTHING, data) if below else None
            for place in below:
                value: Any = document
                for step in place.pointer.removeprefix(entry.pointer).split("/")[1:]:
                    value = value[int(step) if isinstance(value, list) else step]
                yield place, value
