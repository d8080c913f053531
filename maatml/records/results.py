"""What steps answer with, where that is not a stored record. These are the documents of `--json`."""

from pydantic import JsonValue

from maatml.plan.effects import Stage
from maatml.records.base import Part
from maatml.records.decisions import Decision, GateDecision, Status
from maatml.records.derivations import Floor, Sweep
from maatml.records.exports import Manifest
from maatml.records.reports import Report


class Started(Part):
    folder: str
    notes: tuple[str, ...]
    next_command: tuple[str, ...]


class Step(Part):
    name: str
    runs: bool
    reason: str


class DryRun(Part):
    plan: dict[str, JsonValue]
    hash: str
    origins: dict[str, str]
    """By dotted key: `file:line`, `override` or `default`."""
    gates: dict[str, str]
    """Whether each gate was typed or derived."""
    populations: dict[str, int]
    """Their sizes, once the splits are prepared and fresh."""
    steps: tuple[Step, ...]


class Difference(Part):
    key: str
    a: JsonValue
    b: JsonValue
    stale: tuple[Stage, ...]
    """The steps that `run` would take again."""
    evidence: bool
    """Whether the Reports of existing runs stop describing the plan."""


class Diff(Part):
    a: str
    b: str
    changes: tuple[Difference, ...]


class Listed(Part):
    run_id: str
    status: str
    """finished, failed, running, or interrupted where its process is gone."""
    tier: str
    seed: int
    started: str
    steps: int
    seconds: float
    study: str | None
    overrides: tuple[str, ...]
    differs: dict[str, JsonValue]
    """Its value of each key on which the listed runs' recipes disagree."""
    headline: str | None
    metrics: dict[str, float | None]
    benchmark_version: str | None
    verdict: Status | None
    """The last of its verdicts on test, its blind and its ship checks, under the rules of that time."""
    spends: int


class Listing(Part):
    runs: tuple[Listed, ...]


class Verification(Part):
    path: str
    ok: bool
    findings: tuple[str, ...]
    files: int = 0
    ungated: bool | None = None


class Export(Part):
    path: str
    manifest: Manifest


class Passage(Part):
    """How far a folder got."""

    status: Status
    run_id: str
    steps: tuple[Step, ...]
    report: Report
    gates: GateDecision
    export: str | None = None
    verification: Verification | None = None


class Derivation(Part):
    floors: dict[str, Floor]
    refused: dict[str, str]
    """The gates that get no floor, and why."""
    kept: dict[str, str]
    """The gates that `write` leaves alone, because their floor is looser."""
    benchmark: str
    written: bool
    diff: str


class OperatingPoint(Sweep):
    status: Status
    """Investigate when no cut meets the budget; after a confirmation, its status."""
    written: bool = False
    diff: str = ""
    confirmation: Decision | None = None


class Written(Part):
    path: str
    runs: int
    reports: int


class NewKey(Part):
    path: str
    key_id: str
    signer_id: str
    public_key: str
    trust_store: str | None


class Signed(Part):
    path: str
    key_id: str
    checksum: str
