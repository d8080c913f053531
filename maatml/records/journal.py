"""A JSON Lines file of records that only grows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydantic_core import from_json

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
        for number, line in enumerate(self._bytes().splitlines(), start=1):
            if _is_json(line):
                records.append(self.kind.parse(line, self.path, number))
            elif line.strip():
                log.warning("%s:%d: skipped a line that was cut short", self.path, number)
        return records

    def append(self, *records: RecordT) -> None:
        # The file is replaced rather than extended, so that a full disk cannot tear a line.
        with locked(self.lock):
            lines = [*self._bytes().splitlines(), *(record.model_dump_json().encode() for record in records)]
            write_atomically(self.path, b"".join(line + b"\n" for line in lines))

    def _bytes(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def _is_json(line: bytes) -> bool:
    try:
        from_json(line)
    except ValueError:
        return False
    return True
