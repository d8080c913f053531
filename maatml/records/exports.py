"""The manifest of an export."""

from typing import Literal

from pydantic import JsonValue

from maatml.plan.schema import RunTier
from maatml.records.corpus import CorpusLock
from maatml.records.decisions import GateDecision
from maatml.records.seals import Sealed
from maatml.records.tasks import StoredTask

MANIFEST = "manifest.json"
REPORT = "report.json"


class Manifest(Sealed):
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
