"""Records that carry the hash of their own content, which shows an edit by hand."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr

from maatml.digests import digest_value
from maatml.records.base import Record

_OUTSIDE_THE_SEAL = ("checksum", "signature")


def checksum_of(stored: Mapping[str, Any]) -> str:
    """Of a record as it was stored, so that a field added by a later release changes nothing."""
    return digest_value({name: value for name, value in stored.items() if name not in _OUTSIDE_THE_SEAL})


class Sealed(Record):
    """A copy is sealed anew, unless its original was edited: nothing can be laundered by rewriting it."""

    checksum: str = ""
    _edited: bool = PrivateAttr(False)

    @property
    def edited(self) -> bool:
        """Whether the file that this was read from differs from the one that was sealed."""
        return self._edited

    @classmethod
    def parse(cls, data: bytes | str, file: Path | str, line: int | None = None) -> Self:
        record = super().parse(data, file, line)
        record._edited = checksum_of(json.loads(data)) != record.checksum
        return record

    def sealed(self) -> Self:
        if self.edited or (checksum := checksum_of(self.model_dump(mode="json"))) == self.checksum:
            return self
        unsigned = {"signature": None} if "signature" in type(self).model_fields else {}
        return super().model_copy(update={"checksum": checksum} | unsigned)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        return super().model_copy(update=update, deep=deep).sealed()

    def write(self, path: Path) -> None:
        Record.write(self.sealed(), path)
