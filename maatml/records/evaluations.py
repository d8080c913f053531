"""The Reports of a model folder's runs, under `output/eval/`."""

from dataclasses import dataclass
from pathlib import Path

from maatml.plan.schema import RunTier
from maatml.records.output import Output
from maatml.records.reports import Report, Split, Subject


@dataclass(frozen=True)
class Evaluations:
    """Each Report is kept as `<run>.<split>.<number>.json`. The current one also has a fixed name."""

    output: Output

    @property
    def outcomes(self) -> Path:
        return self.output.eval / "outcomes"

    def cache(self, name: str) -> Path:
        return self.output.eval / "cache" / f"{name}.jsonl"

    def evidence_path(self, run_id: str, tier: RunTier) -> Path:
        return self.output.eval / (f"{run_id}.json" if tier == "production" else f"{run_id}.{tier}.json")

    def evidence(self, run_id: str, tier: RunTier) -> Report | None:
        """The run's current evidence on test. Whether it still holds is for the caller to check."""
        path = self.evidence_path(run_id, tier)
        return Report.read(path) if path.exists() else None

    def selection(self, run_id: str, candidate: str) -> Path:
        """Where `select_by` keeps its Report of one checkpoint."""
        return self.output.eval / "select" / run_id / f"{candidate}.json"

    def history(self, run_id: str, split: Split) -> list[Path]:
        """Every Report of the run on the split, oldest first."""
        return numbered(self.output.eval, f"{run_id}.{split}")

    def keep(self, report: Report, folder: str = "") -> Path:
        """Store a Report. In a `folder` of its own, it leaves the run's current ones alone."""
        subject = report.subject
        assert subject is not None
        with self.output.locked():
            path = next_numbered(self.output.eval / folder, f"{subject.run_id}.{subject.split}")
            report.write(path)
            if not folder and (current := self._current_path(report, subject)):
                report.write(current)
        return path

    def _current_path(self, report: Report, subject: Subject) -> Path | None:
        if subject.split in ("val", "blind"):
            return self.output.eval / f"{subject.run_id}.{subject.split}.json"
        if subject.split != "test" or report.extras.exploratory or self._adds_nothing(report, subject):
            return None
        return self.evidence_path(subject.run_id, subject.tier)

    def _adds_nothing(self, report: Report, subject: Subject) -> bool:
        """An ungated repeat of a gated evaluation leaves the gated one in its place."""
        if report.gates and report.gates.enforced:
            return False
        current = self.evidence(subject.run_id, subject.tier)
        if not (current and current.subject and current.gates and current.gates.enforced):
            return False
        if current.edited or (report.privacy.audit and not current.privacy.audit):
            return False
        return current.outcomes == report.outcomes and _binding(current.subject) == _binding(subject)


def _binding(subject: Subject) -> tuple[str, str, str]:
    return subject.weights, subject.rows, subject.settings_hash


def numbered(folder: Path, stem: str) -> list[Path]:
    """The files `<stem>.<number>.json`, in order."""
    return sorted(folder.glob(f"{stem}.[0-9]*.json"), key=_number)


def next_numbered(folder: Path, stem: str) -> Path:
    """The name after the last of `numbered`. The caller holds the folder's lock."""
    return folder / f"{stem}.{max(map(_number, numbered(folder, stem)), default=0) + 1:03}.json"


def _number(path: Path) -> int:
    return int(digits) if (digits := path.suffixes[-2][1:]).isdigit() else 0
