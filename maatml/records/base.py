"""What every stored record is: frozen, strict JSON, and named by its format version."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from maatml.errors import Refusal, refuse
from maatml.records.files import write_atomically


class Part(BaseModel):
    """A piece of a record, or the result of a step. An undefined number is None, never NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Record(Part):
    """A subclass narrows `schema_version` to a Literal, with that value as its default."""

    schema_version: str

    @classmethod
    def parse(cls, data: bytes | str, file: Path | str, line: int | None = None) -> Self:
        try:
            record = cls.model_validate_json(data)
        except ValidationError as error:
            raise cls._refusal(error, file, line) from None
        if "schema_version" not in record.model_fields_set:
            raise refuse(f"not a {cls._format()} record: it names no schema_version", file=file, line=line)
        return record

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise refuse("no such file", file=path)
        return cls.parse(path.read_bytes(), path)

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=2).encode() + b"\n")

    @classmethod
    def _format(cls) -> str:
        return str(cls.model_fields["schema_version"].default)

    @classmethod
    def _refusal(cls, error: ValidationError, file: Path | str, line: int | None) -> Refusal:
        first = error.errors(include_input=False)[0]
        if first["loc"] == ("schema_version",):
            fix = "If a later maatml wrote it, upgrade."
            return refuse(f"its format is not {cls._format()}", file=file, line=line, fix=fix)
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        return refuse(f"not a valid {cls._format()} record: {cause}", file=file, line=line)


def now() -> str:
    """The time for a record to carry. It never enters a fingerprint."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")
