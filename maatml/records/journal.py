"""A JSON Lines file of records that only grows."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar, cast

from pydantic_core import from_json

from maatml.errors import Refusal, refuse
from maatml.progress import log
from maatml.records.base import Record
from maatml.records.files import locked, write_atomically

RecordT = TypeVar("RecordT", bound=Record)


@dataclass(frozen=True)
class Journal(Generic[RecordT]):
    path: Path
    kind: type[RecordT]
    lock: Path

    def read(self) -> list[RecordT]:
        records = []
        for number, line in enumerate(self._lines(), start=1):
            try:
                records.append(_parsed(self.kind, line, self.path, number))
            except Refusal:
                if _is_json(line):
                    raise
                if line.strip():
                    log.warning("%s:%d: skipped a line that was cut short", self.path, number)
        return cast(list[RecordT], records)

    def append(self, *records: RecordT) -> None:
        # The file is replaced rather than extended, so that a full disk cannot tear a line.
        with locked(self.lock):
            lines = [*self._lines(), *(record.model_dump_json().encode() for record in records)]
            write_atomically(self.path, b"".join(line + b"\n" for line in lines))

    def check_ours(self) -> None:
        """Refuse another tool's file now, before anything is written beside it."""
        self._lines()

    def _lines(self) -> list[bytes]:
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        for number, line in enumerate(lines, start=1):
            if b'"schema_version"' not in line and _is_json(line):
                message = "another tool wrote this record: it names no schema_version"
                fix = "Move the output/ folder aside. maatml will start a new one."
                raise refuse(message, file=self.path, line=number, fix=fix)
        return lines


@lru_cache(maxsize=8192)
def _parsed(kind: type[Record], line: bytes, file: Path, number: int) -> Record:
    """Records are frozen, and each job of a study reads the same growing file again."""
    return kind.parse(line, file, number)


def _is_json(line: bytes) -> bool:
    try:
        from_json(line)
    except ValueError:
        return False
    return True
