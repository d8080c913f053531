"""`diff`: how two plans differ, and what each difference makes stale."""

import io
import subprocess
import tarfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from maatml.data.prepared import read_lock, staleness
from maatml.errors import refuse
from maatml.plan.compiled import MODEL_FILE, Compiled
from maatml.plan.compiler import compile_plan
from maatml.plan.effects import measurement_of, stale_stages
from maatml.plan.tree import Key, differing_keys, dotted, flatten
from maatml.records.results import Diff, Difference
from maatml.records.runs import LATEST
from maatml.steps.workspace import Folder, Workspace

_ROWS = "corpus"


def diff(folder: Folder, a: str, b: str | None = None, *, overrides: Sequence[str] = ()) -> Diff:
    """Compare two runs, git revisions or folders. `b` defaults to the working plan, with `overrides`."""
    workspace = Workspace.open(folder, overrides)
    before = _leaves(workspace, a)
    after = _with_rows(workspace.compiled) if b is None else _leaves(workspace, b)
    changes = tuple(
        _difference(key, before.get(key), after.get(key))
        for key in differing_keys(before, after)
        # The rows are known only for a run, or a folder whose splits are fresh.
        if key[0] != _ROWS or (key in before and key in after)
    )
    return Diff(a=a, b=b or "the working plan", changes=changes)


def _difference(key: Key, a: Any, b: Any) -> Difference:
    stale = stale_stages(key)
    evidence = bool(measurement_of({key: a}) or measurement_of({key: b}))
    if key[0] == _ROWS:
        evidence = key[1] == "test"
        stale = stale_stages(("evaluation",)) if evidence else () if key[1] == "blind" else stale[1:]
    return Difference(key=dotted(key), a=a, b=b, stale=stale, evidence=evidence or "prepare" in stale)


def _leaves(workspace: Workspace, name: str) -> dict[Key, Any]:
    ids = [run.run_id for run in workspace.runs.all()]
    if name != LATEST and name not in ids:
        if (Path(name) / MODEL_FILE).is_file() or Path(name).name == MODEL_FILE:
            return _with_rows(compile_plan(name))
        if not any(run_id.startswith(name) for run_id in ids):
            return _at_revision(workspace.folder, name)
    run = workspace.runs.find(name)
    return flatten(run.plan | {_ROWS: dict(run.populations)})


def _with_rows(compiled: Compiled) -> dict[Key, Any]:
    lock = None if staleness(compiled.folder, compiled.plan.dataset) else read_lock(compiled.folder)
    populations = lock.populations if lock else {}
    return compiled.leaves | {(_ROWS, name): it.digest for name, it in populations.items()}


def _at_revision(folder: Path, revision: str) -> dict[Key, Any]:
    command = ["git", "archive", "--format=tar", "--end-of-options", revision]
    try:
        archive = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise refuse(f"'{revision}' is no run, model folder or git revision of this folder") from None
    with TemporaryDirectory() as copy, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(copy, [member for member in tar if member.isfile()], filter="data")
        if not (Path(copy) / MODEL_FILE).is_file():
            raise refuse(f"the revision {revision} has no {MODEL_FILE} in this folder")
        return compile_plan(copy).leaves
