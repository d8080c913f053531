"""Joining an unpacked bundle to a folder's records, which lose no Report, look, spend or verdict by it.

The run's record is written last, so a merge that is cut short adopts nothing and can be repeated.
"""

import heapq
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from maatml.digests import digest_file, digest_folder
from maatml.records.bundles import Bundle
from maatml.records.derivations import written_floors
from maatml.records.evaluations import next_numbered, numbered
from maatml.records.files import staged_file, staged_folder
from maatml.records.journal import Journal
from maatml.records.ledger import Ledger, Look, merged_looks
from maatml.records.output import Output
from maatml.records.reports import Report
from maatml.records.runs import Run, Runs
from maatml.records.verdicts import Release, Verdict, recorded_releases, recorded_verdicts

Dated = TypeVar("Dated", Release, Verdict)


def merge(output: Output, bundle: Bundle, staged: Output) -> Run:
    """Move in the files that stand in `staged`. The caller holds the records' lock."""
    runs, run, bundle = Runs(output), bundle.run, bundle.narrowed()
    present = runs.by_id().get(run.run_id)
    _merge_evaluations(output, bundle, staged)
    moved = {
        output.relative(output.root / name): output.relative(_filed(staged.root / name, output.root / name))
        for name in bundle.named("numbered", "sweep")
    }
    looks = _merge_looks(output, bundle, moved, present)
    floors = written_floors(output)
    known = floors.read()
    if new := [floor for floor in bundle.floors if floor not in known]:
        floors.append(*new)
    _merge_by_date(recorded_verdicts(output), bundle.verdicts, recorded_verdicts(staged))
    _merge_by_date(recorded_releases(output), bundle.releases, recorded_releases(staged))
    _merge_directory(output, bundle, staged)
    spends = tuple(look for look in looks if look.is_spend and look.run_id == run.run_id)
    run = run.model_copy(update={"spends": spends, "preferred": (present or run).preferred})
    runs.add(run)
    return run


def _merge_evaluations(output: Output, bundle: Bundle, staged: Output) -> None:
    for name in bundle.named("outcomes", "cache", "select", "current"):
        theirs, ours = staged.root / name, output.root / name
        if not ours.exists() or _supersedes(theirs, ours, bundle):
            _move(theirs, ours)


def _supersedes(theirs: Path, ours: Path, bundle: Bundle) -> bool:
    """A later Report does, and so does a sound Outcomes file where ours is damaged. A cache never does."""
    if ours.suffix != ".json":
        return ours.suffix == ".safetensors" and digest_file(ours) != ours.stem == digest_file(theirs)
    current = Report.read(ours)
    if not current.subject or current.subject.weights != bundle.run.weights_hash:
        return True
    return Report.read(theirs).created > current.created


def _filed(theirs: Path, ours: Path) -> Path:
    """Where a numbered file stands here. Both machines count from 1, so it may need another number."""
    stem, content = ours.name.rsplit(".", 2)[0], theirs.read_bytes()
    if same := next((path for path in numbered(ours.parent, stem) if path.read_bytes() == content), None):
        return same
    return _move(theirs, next_numbered(ours.parent, stem) if ours.exists() else ours)


def _merge_looks(output: Output, bundle: Bundle, moved: dict[str, str], present: Run | None) -> list[Look]:
    ledger, run = Ledger(output), bundle.run
    ours = ledger.looks()
    theirs = [
        look.model_copy(update={"report": moved.get(look.report or "")})
        for look in (*run.spends, *bundle.looks)
        if look.concerns(run.run_id, run.weights_hash)
    ]
    # Of two accounts of one look, ours stands unless only theirs has its result.
    looks = merged_looks([*theirs, *(present.spends if present else ()), *ours])
    for look in looks:
        if look not in ours:
            ledger.add(look)
    return looks


def _merge_by_date(journal: Journal[Dated], theirs: Sequence[Dated], draft: Journal[Dated]) -> None:
    """The last record is the one that stands, so an older one from elsewhere must not come after it."""
    ours = journal.read()
    if new := [record for record in theirs if record not in ours]:
        draft.append(*heapq.merge(ours, new, key=lambda record: record.created))
        _move(draft.path, journal.path)


def _merge_directory(output: Output, bundle: Bundle, staged: Output) -> None:
    run = bundle.run
    directory = output.run(run.run_id)
    if run.weights and digest_folder(directory / run.weights) == run.weights_hash:
        # The same run is here, perhaps with checkpoints that did not travel.
        for name in bundle.named("run"):
            _move(staged.root / name, output.root / name)
        return
    with staged_folder(directory) as draft:
        for child in staged.run(run.run_id).iterdir():
            shutil.move(child, draft / child.name)


def _move(source: Path, target: Path) -> Path:
    with staged_file(target) as draft:
        shutil.move(source, draft)  # Part of `output/` may be a link to another disk.
    return target
