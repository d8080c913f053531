"""`runs.jsonl`: each line is a whole run record, and a run's last line is its present state."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from maatml.errors import listing, refuse, suggest
from maatml.plan.schema import RunTier
from maatml.records.base import Part, Record
from maatml.records.environment import Environment
from maatml.records.journal import Journal
from maatml.records.ledger import Ledger, Look, merged_looks
from maatml.records.output import Output
from maatml.records.tasks import StoredTask

LATEST = "latest"
SEEDS, SWEEP = "seeds-", "sweep-"
"""What the id of each kind of study starts with."""

RunId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]*$")]


class Selection(Part):
    metric: str
    chosen: str
    scores: dict[str, float | None]
    """By candidate: `checkpoint-<step>` or `final`."""


class Run(Record):
    schema_version: Literal["run/v1"] = "run/v1"
    run_id: RunId
    status: Literal["queued", "running", "finished", "failed"]
    tier: RunTier
    name: str
    version: str
    architecture: str
    seed: int
    started: str
    finished: str | None = None
    error: str | None = None
    """Why it failed. On a finished run, why its study could not evaluate it."""

    overrides: tuple[str, ...]
    departures: dict[str, JsonValue]
    """The overridden keys that shaped the weights but do not belong to a run, with their values."""
    plan: dict[str, JsonValue]
    plan_hash: str
    recipe: str
    task: StoredTask
    reads_text: bool
    """Whether the training rows had `request_field`."""
    corpus_lock: str
    populations: dict[str, str]
    """The content hash of each population when the run began."""
    constant: dict[str, float] | float | None
    """The class shares, or the mean, of the training targets."""
    environment: Environment

    weights: str | None = None
    """The folder of the selected weights, from the run's own."""
    weights_hash: str | None = None
    steps: int = 0
    seconds: float = 0.0
    device: str | None = None
    facts: dict[str, JsonValue] = {}
    """What the family reported, such as the base model's revision."""
    curve: tuple[tuple[int, float | None, float | None], ...] = ()
    """Step, training loss and val loss."""
    selection: Selection | None = None
    spends: tuple[Look, ...] = ()

    study: str | None = None
    """The study that made it."""
    job: str | None = None
    """The fingerprint by which a study knows that it need not train this again."""
    launcher: tuple[str, ...] = ()
    """The overrides that told Hydra how to launch it."""
    preferred: str | None = None
    """When a study last made it `latest`."""

    @property
    def recency(self) -> tuple[str, str]:
        """What `latest` goes by. Finishing last says nothing for a run of a sweep: only winning does."""
        finished = self.finished or ""
        return self.preferred or ("" if (self.study or "").startswith(SWEEP) else finished), finished


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


@dataclass(frozen=True)
class Runs:
    output: Output

    def all(self) -> list[Run]:
        """Every run in its present state, in the order that they were first recorded."""
        return list(self.by_id().values())

    def by_id(self) -> dict[str, Run]:
        return {run.run_id: run for run in self.journal.read()}

    def add(self, *runs: Run) -> None:
        self.journal.append(*runs)

    def update(self, run_id: str, **changes: Any) -> Run:
        with self.output.locked():
            run = Run.model_validate(dict(self.find(run_id)) | changes)
            self.add(run)
        return run

    def find(self, name: str = LATEST) -> Run:
        """The run with this id or unique prefix. `latest` is the newest finished one, or a sweep's best."""
        runs = self.all()
        if name == LATEST:
            return _latest(runs)
        exact = [run for run in runs if run.run_id == name]
        matches = exact or [run for run in runs if name and run.run_id.startswith(name)]
        if not matches:
            fix = suggest(name, [run.run_id for run in runs]) if runs else "Train one with `maatml train`."
            raise refuse(f"there is no run '{name}'", fix=fix)
        if len(matches) > 1:
            ids = listing(run.run_id for run in matches)
            raise refuse(f"'{name}' could mean {ids}", fix="Give more of it.")
        return matches[0]

    def finished(self, name: str = LATEST) -> Run:
        run = self.find(name)
        if run.status != "finished":
            fix = f"Continue it with `maatml train --resume {run.run_id}`."
            raise refuse(f"run {run.run_id} has not finished training", fix=fix)
        return run

    @property
    def journal(self) -> Journal[Run]:
        return Journal(self.output.root / "runs.jsonl", Run, self.output.lock)


def all_looks(output: Output) -> list[Look]:
    """Every look that the ledger or any run knows of, oldest first."""
    spends = [spend for run in Runs(output).all() for spend in run.spends]
    return merged_looks([*spends, *Ledger(output).looks()])


def _latest(runs: list[Run]) -> Run:
    finished = [run for run in runs if run.status == "finished"]
    if production := [run for run in finished if run.tier == "production"]:
        return max(production, key=lambda run: run.recency)
    fix = f"To use the smoke run, name it: {finished[-1].run_id}." if finished else "Run `maatml train`."
    raise refuse("there is no finished production run yet", fix=fix)
