"""The manifest of an export."""

from typing import Any, Literal, Self

from pydantic import JsonValue

from maatml.digests import digest_value
from maatml.plan.schema import RunTier
from maatml.records.base import Record
from maatml.records.corpus import CorpusLock
from maatml.records.decisions import GateDecision
from maatml.records.tasks import StoredTask

MANIFEST = "manifest.json"
REPORT = "report.json"


class Manifest(Record):
    schema_version: Literal["export/v1"] = "export/v1"
    name: str
    version: str
    run_id: str
    tier: RunTier
    ungated: bool
    """It was exported whatever its verdict."""
    created: str

    architecture: str
    predictor: str
    plugins: tuple[str, ...]
    """The folder's plugins, by their path in the export."""
    task: StoredTask
    reads_text: bool
    id_field: str
    positive_label: str | None
    threshold: float | None
    max_input_tokens: int | None

    metrics: dict[str, float | None]
    gates: GateDecision
    plan: dict[str, JsonValue]
    """The plan that the run trained under, with the evaluation that judged it."""
    corpus_lock: CorpusLock

    weights_hash: str
    weights: tuple[str, ...]
    """The files that make up the weights."""
    files: dict[str, str]
    """The SHA-256 of every file but this one."""
    checksum: str = ""
    """The hash of all the fields above, which shows an edit by hand."""

    def sealed(self) -> Self:
        return self.model_copy(update={"checksum": checksum_of(self.model_dump(mode="json"))})


def checksum_of(stored: dict[str, Any]) -> str:
    """Of the manifest as it was stored, so that a field added by a later release changes nothing."""
    return digest_value({name: value for name, value in stored.items() if name != "checksum"})
