"""Where things stand in a model folder's `output/`."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from maatml.records.files import locked

LOCK = "corpus.lock.json"
LEADERBOARD = "leaderboard.json"


@dataclass(frozen=True)
class Output:
    folder: Path
    """The model folder."""

    @property
    def root(self) -> Path:
        return self.folder / "output"

    @property
    def lock(self) -> Path:
        return self.lock_of("records")

    @property
    def prepared(self) -> Path:
        return self.root / "prepared"

    @property
    def eval(self) -> Path:
        return self.root / "eval"

    @property
    def seeds(self) -> Path:
        return self.root / "seeds"

    @property
    def operating_points(self) -> Path:
        return self.root / "operating-points"

    def study(self, study_id: str) -> Path:
        return self.root / "studies" / study_id

    def bundle(self, run_id: str) -> Path:
        return self.root / "bundles" / f"{run_id}.maatml-run.tar.gz"

    def run(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def corpus_lock(self, run_id: str) -> Path:
        """The lock that the run trained on."""
        return self.run(run_id) / LOCK

    def training_lock(self, run_id: str) -> Path:
        """Held for as long as the run trains, which tells a live run from a killed one."""
        return self.lock_of(f"run-{run_id}")

    def export(self, run_id: str) -> Path:
        return self.root / "export" / run_id

    def lock_of(self, name: str) -> Path:
        return self.root / ".locks" / f"{name}.lock"

    def locked(self) -> AbstractContextManager[None]:
        """The lock for any short read-then-write of the records."""
        return locked(self.lock)

    def relative(self, path: Path) -> str:
        """The path as a record names it, so that the folder can be moved."""
        return path.relative_to(self.folder).as_posix()
