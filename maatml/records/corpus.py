"""The corpus lock: which files went into which populations, and under which licences."""

from typing import Literal

from pydantic import JsonValue

from maatml.digests import digest_value
from maatml.records.base import Part, Record


class InputFile(Part):
    role: str
    """The dataset key that names it."""
    path: str
    sha256: str
    rows: int
    digest: str | None = None
    """For a held-out file, the hash of its rows in any order and format."""


class Repeats(Part):
    """Rows of one population that repeat a model input."""

    dropped: int = 0
    """Left out, because a population that is held out further has the input."""
    shared: int = 0
    """Kept all the same: they have no text, or `duplicates` is `keep`."""
    within: int = 0
    """Repeats of another row of this population, which stay."""


class PopulationLock(Part):
    rows: int
    digest: str
    """The hash of its rows in any order and format. That of test covers the benchmark's pins too."""
    sha256: str
    """The hash of its file."""
    group_field: str | None = None
    groups: int | None = None
    repeats: Repeats = Repeats()


class SignOff(Part):
    verdict: str
    name: str
    date: str

    def __str__(self) -> str:
        return f"{self.verdict}: {self.name} {self.date}"


class Attribution(Part):
    source: str
    rows: int
    licence: str
    commercial_use: str
    sign_off: SignOff
    consent: str | None = None
    attribution: str | None = None


class CorpusLock(Record):
    schema_version: Literal["maatml-corpus-lock/v1"] = "maatml-corpus-lock/v1"
    settings: dict[str, JsonValue]
    """The dataset keys that decide the splits, where they differ from their defaults."""
    inputs: list[InputFile]
    populations: dict[str, PopulationLock]
    benchmark_version: str
    attribution: list[Attribution] = []
    attribution_sha256: str | None = None

    @property
    def digest(self) -> str:
        return digest_value(self.model_dump(mode="json"))

    @property
    def accepted_risk(self) -> list[Attribution]:
        return [entry for entry in self.attribution if entry.sign_off.verdict == "accepted-risk"]


class Benchmark(Record):
    schema_version: Literal["maatml-benchmark/v1"] = "maatml-benchmark/v1"
    version: str
    rows: int
    pins: list[str]
    files: dict[str, InputFile]
    """Every benchmark file that the folder has been prepared with, today's or not."""
