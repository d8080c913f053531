"""The manifest of a run that travels, and the places under `output/` that its files may take."""

import re
from typing import Literal, Self

from maatml.digests import digest_value
from maatml.records.archives import Index
from maatml.records.base import Part
from maatml.records.derivations import Floor
from maatml.records.ledger import Look
from maatml.records.runs import Run
from maatml.records.signatures import Signature, Trust
from maatml.records.verdicts import Release, Verdict

Place = Literal["run", "current", "numbered", "select", "outcomes", "cache", "sweep"]

_PLACES: dict[Place, str] = {
    "run": r"runs/{run}/.+",
    "current": r"eval/{run}(\.(val|blind|smoke))?\.json",
    # These may be another run's: a spend on the same weights counts, and is judged by its Report.
    "numbered": r"eval/(replay/)?[\w-]+\.(train|val|test|blind)\.\d+\.json",
    "select": r"eval/select/{run}/[\w-]+\.json",
    "outcomes": r"eval/outcomes/\w+\.safetensors",
    "cache": r"eval/cache/\w+\.jsonl",
    "sweep": r"operating-points/{run}\.\d+\.json",
}
REPORTS: tuple[Place, ...] = ("current", "numbered", "select")


def place_of(name: str, run_id: str) -> Place | None:
    """What a path under `output/` is to the run. None: nothing that may travel with it."""
    return next((it for it, form in _PLACES.items() if re.fullmatch(form.format(run=run_id), name)), None)


class Bundle(Index):
    """The run's record holds its environment, its plan and the fingerprint of its recipe."""

    schema_version: Literal["run-bundle/v1"] = "run-bundle/v1"
    run: Run
    looks: tuple[Look, ...]
    floors: tuple[Floor, ...]
    verdicts: tuple[Verdict, ...] = ()
    releases: tuple[Release, ...] = ()
    signature: Signature | None = None

    @property
    def digest(self) -> str:
        """What is signed. Fields at their default are left out, so that a later release can add one."""
        content = self.model_dump(mode="json", exclude={"signature"}, exclude_defaults=True)
        return digest_value([self.schema_version, content])

    def narrowed(self) -> Self:
        """Without the records that are about other runs."""
        run_id, weights = self.run.run_id, self.run.weights_hash
        own = {
            "looks": tuple(it for it in self.looks if it.concerns(run_id, weights)),
            "floors": tuple(it for it in self.floors if run_id in it.runs or weights in it.weights),
            "verdicts": tuple(it for it in self.verdicts if it.candidate == run_id),
            "releases": tuple(it for it in self.releases if it.run_id == run_id),
        }
        return self.model_copy(update=own)

    def named(self, *places: Place) -> list[str]:
        return [name for name in self.files if place_of(name, self.run.run_id) in places]

    @property
    def weights_hash(self) -> str:
        """Of the selected weights among the files, as `digest_folder` would give it."""
        prefix = f"runs/{self.run.run_id}/{self.run.weights}/"
        weights = {name: it.sha256 for name, it in self.files.items() if name.startswith(prefix)}
        return digest_value({name.removeprefix(prefix): sha256 for name, sha256 in weights.items()})


class Packed(Part):
    bundle: str
    run_id: str
    files: int
    bytes: int
    signed: bool


class Adopted(Part):
    run_id: str
    files: int
    spends: int
    """All that the run has here now, its own and the bundle's."""
    replaced: bool
    trust: Trust
