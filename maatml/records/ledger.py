"""One ledger for each held-out population: every look at it, by any run."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from maatml.records.base import Record, now
from maatml.records.decisions import Status
from maatml.records.journal import Journal
from maatml.records.output import Output

LookKind = Literal["look", "confirmation", "blind"]


class Look(Record):
    """It is written before any row is scored. A spend is written again, with its result, afterwards."""

    schema_version: Literal["look/v1"] = "look/v1"
    look_id: str = Field(default_factory=lambda: secrets.token_hex(6))
    at: str = Field(default_factory=now)
    kind: LookKind
    population: str = Field(pattern=r"^\w+$")
    """Its hash, which names the ledger's file."""
    sketch: tuple[str, ...] = ()
    """A few hashes of the blind rows' inputs, which show the same rows again in an edited file."""
    run_id: str
    weights: str
    settings_hash: str
    threshold: float | None = None
    forced: bool = False
    status: Status | None = None
    report: str | None = None
    """The Report's path from the model folder."""

    @property
    def is_spend(self) -> bool:
        return self.kind != "look"

    def repeats_rows(self, other: "Look") -> bool:
        shares_rows = self.population == other.population or not set(self.sketch).isdisjoint(other.sketch)
        return self.kind == other.kind and shares_rows

    def concerns(self, run_id: str, weights: str | None) -> bool:
        """Training the same weights again under a new id buys no fresh look."""
        return self.run_id == run_id or self.weights == weights


def merged_looks(accounts: Iterable[Look]) -> list[Look]:
    """Each look once, oldest first. Its last account stands, unless only an earlier one has its result."""
    finished_last = sorted(accounts, key=lambda look: look.status is not None)
    return sorted({look.look_id: look for look in finished_last}.values(), key=lambda look: look.at)


@dataclass(frozen=True)
class Ledger:
    output: Output

    def of(self, population: str) -> list[Look]:
        """The looks at one population, oldest first, each in its latest state."""
        looks = {look.look_id: look for look in self._journal(population).read()}
        return sorted(looks.values(), key=lambda look: look.at)

    def looks(self) -> list[Look]:
        populations = (path.stem for path in (self.output.root / "ledger").glob("*.jsonl"))
        return sorted((look for name in populations for look in self.of(name)), key=lambda look: look.at)

    def add(self, look: Look) -> None:
        self._journal(look.population).append(look)

    def _journal(self, population: str) -> Journal[Look]:
        return Journal(self.output.root / "ledger" / f"{population}.jsonl", Look, self.output.lock)
