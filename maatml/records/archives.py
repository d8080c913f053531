"""A gzipped tar whose first member lists the size and hash of every other. It is always streamed."""

import gzip
import hashlib
import io
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated

from pydantic import AfterValidator, Field, NonNegativeInt

from maatml.digests import digest_file
from maatml.errors import Refusal, listing, refuse
from maatml.records.base import Part, Record
from maatml.records.files import staged_file

INDEX = "manifest.json"
MAX_FILES = 100_000
MAX_BYTES = 2**40
MAX_INDEX_BYTES = 32 * 2**20

_BLOCK = 2**20
_SEND_AGAIN = "Pack it again, or copy it again."

Sources = Mapping[str, Path | bytes]
"""What goes into an archive, by its name there."""


def _inside(name: str) -> str:
    if re.search(r"[\x00-\x1f\\]|^\w:", name) or {"", ".", ".."} & set(name.split("/")):
        raise ValueError("this path could lead outside the folder")
    return name


class Entry(Part):
    sha256: str
    size: NonNegativeInt


class Index(Record):
    files: dict[Annotated[str, AfterValidator(_inside)], Entry] = Field(max_length=MAX_FILES)


def entries(sources: Sources) -> dict[str, Entry]:
    if len(sources) > MAX_FILES:
        raise refuse(f"a bundle holds at most {MAX_FILES:,} files, and this would have {len(sources):,}")
    return {
        name: Entry(sha256=hashlib.sha256(source).hexdigest(), size=len(source))
        if isinstance(source, bytes)
        else Entry(sha256=digest_file(source), size=source.stat().st_size)
        for name, source in sorted(sources.items())
    }


def write_archive(target: Path, index: Index, sources: Sources) -> None:
    total, listed = _total(index, target), index.model_dump_json(indent=2).encode()
    _check_index_size(len(listed), target)
    weights = sum(entry.size for name, entry in index.files.items() if name.endswith(".safetensors"))
    # Weights barely compress, and trying takes twenty times as long as storing them.
    level = 0 if 2 * weights > total else 1
    with (
        staged_file(target) as draft,
        draft.open("wb") as raw,
        gzip.GzipFile("", "wb", level, raw, mtime=0) as stream,
        tarfile.TarFile(fileobj=stream, mode="w", copybufsize=_BLOCK) as tar,
    ):
        tar.addfile(_header(INDEX, len(listed)), io.BytesIO(listed))
        for name, entry in index.files.items():
            source = sources[name]
            with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as content:
                tar.addfile(_header(name, entry.size), hashing := _Hashing(content))
            if hashing.hash.hexdigest() != entry.sha256:
                raise refuse(f"{name} changed while it was being packed", fix="Pack again.")


@dataclass(frozen=True)
class Archive:
    path: Path
    listed: bytes
    """The index, for its reader to parse."""
    _tar: tarfile.TarFile

    def extract(self, index: Index, into: Path) -> None:
        """Write exactly the listed files below an empty folder, which the caller discards on a Refusal."""
        if (size := _total(index, self.path)) > shutil.disk_usage(into).free:
            raise self._refusal(f"it unpacks to {size:,} bytes, more than this disk has free", None)
        due = dict(index.files)
        while member := self._tar.next():
            if not member.isreg():
                raise self._refusal(f"{member.name} is a link or a folder, and a bundle holds plain files")
            if (entry := due.pop(member.name, None)) is None:
                raise self._refusal(f"{member.name} is an extra file, which its manifest does not list")
            if member.size != entry.size or self._copied(member, into / member.name) != entry.sha256:
                raise self._refusal(f"{member.name} does not match its hash")
        if due:
            raise self._refusal(f"it lacks {listing(due)}, which its manifest lists")
        # Reading to the end checks gzip's own checksum. All that may follow the last member is padding.
        assert self._tar.fileobj is not None
        if len(rest := self._tar.fileobj.read(_BLOCK)) == _BLOCK or rest.strip(b"\0"):
            raise self._refusal("something follows its last file")

    def _copied(self, member: tarfile.TarInfo, target: Path) -> str:
        content = self._tar.extractfile(member)
        assert content is not None
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as stream:
            shutil.copyfileobj(hashing := _Hashing(content), stream, _BLOCK)
        return hashing.hash.hexdigest()

    def _refusal(self, message: str, fix: str | None = _SEND_AGAIN) -> Refusal:
        return refuse(message, file=self.path, fix=fix)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    if not path.is_file():
        raise refuse("no such file", file=path)
    try:
        with _BoundedReads(path) as stream, tarfile.TarFile(fileobj=stream) as tar:
            first = tar.next()
            content = tar.extractfile(first) if first and first.name == INDEX and first.isreg() else None
            if not (first and content):
                raise refuse(f"this is not a bundle: it does not start with {INDEX}", file=path)
            _check_index_size(first.size, path)
            yield Archive(path, content.read(), tar)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError):
        raise refuse("the file is cut short, damaged or not a bundle", file=path, fix=_SEND_AGAIN) from None


class _BoundedReads(gzip.GzipFile):
    """tarfile reads an extended header whole, at whatever size the header claims."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= MAX_INDEX_BYTES:
            raise tarfile.ReadError
        return super().read(size)


class _Hashing:
    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.hash = stream, hashlib.sha256()

    def read(self, size: int = -1, /) -> bytes:
        self.hash.update(data := self.stream.read(size))
        return data


def _header(name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.size = size
    return header


def _check_index_size(size: int, path: Path) -> None:
    if size > MAX_INDEX_BYTES:
        raise refuse(f"a bundle's manifest holds at most {MAX_INDEX_BYTES >> 20} MiB", file=path)


def _total(index: Index, path: Path) -> int:
    if (total := sum(entry.size for entry in index.files.values())) > MAX_BYTES:
        raise refuse(f"a bundle holds at most {MAX_BYTES >> 30:,} GiB", file=path)
    return total
