"""`audit`: check the environment, a model folder, and the splits on disk. It writes nothing."""

import os
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from maatml.data.prepared import prepared_folder, read_lock, staleness
from maatml.data.recheck import recheck
from maatml.data.sources import find_sources, locate
from maatml.errors import Refusal, listing, refuse
from maatml.records.audits import Audit, Check
from maatml.records.corpus import CorpusLock
from maatml.records.output import LOCK
from maatml.steps.workspace import Folder, Workspace

_LITTLE_SPACE = 1 << 30


def audit(folder: Folder | None = None, *, recompute: bool = False, overrides: Sequence[str] = ()) -> Audit:
    """With no folder, only the environment is checked. With `recompute`, it may be a single Report's file."""
    checks = list(_environment())
    if recompute:
        from maatml.steps.recomputation import recompute_reports

        if folder is None:
            raise refuse("--recompute needs a model folder or a Report")
        checks += recompute_reports(Path(folder))
    if folder is not None and not (recompute and Path(folder).suffix == ".json"):
        workspace = Workspace.open(folder, overrides)
        data = list(_data(workspace))
        is_sound = all(check.status != "fail" for check in data)
        lock = read_lock(workspace.folder) if is_sound else None
        checks += [*_folder(workspace), *data, *_gates(workspace, lock), *_runs(workspace, lock)]
    return Audit(checks=tuple(checks))


def _outcome(name: str, faults: Sequence[str], otherwise: str, fix: str | None = None) -> list[Check]:
    failed = [Check(name=name, status="fail", detail=fault, fix=fix) for fault in faults]
    return failed or [Check(name=name, status="pass", detail=otherwise)]


def _environment() -> Iterator[Check]:
    lines = [line for line in metadata.requires("maatml") or () if ";" not in line]
    required = [re.split(r"[^\w.-]", line)[0] for line in lines]
    faults = [f"{name} is not installed" for name in required if not any(metadata.distributions(name=name))]
    python = f"Python {platform.python_version()} on {platform.system()}"
    detail = f"{python}, with {len(required)} required packages"
    yield from _outcome("environment", faults, detail, "Reinstall maatml.")


def _folder(workspace: Workspace) -> Iterator[Check]:
    plan = workspace.plan
    detail = f"{plan.name} {plan.version} ({plan.architecture}) compiles"
    yield Check(name="plan", status="pass", detail=detail)
    place: Path = workspace.output.root if workspace.output.root.exists() else workspace.folder
    free = shutil.disk_usage(place).free
    if not os.access(place, os.W_OK):
        yield Check(name="output", status="warn", detail=f"{place} cannot be written to")
    elif free < _LITTLE_SPACE:
        yield Check(name="output", status="warn", detail=f"only {free >> 20:,} MiB of the disk are free")


def _data(workspace: Workspace) -> Iterator[Check]:
    folder, dataset = workspace.folder, workspace.plan.dataset
    prepared, fix = prepared_folder(folder), f"Run `maatml prepare {folder}`."
    if not prepared.exists():
        yield from _sources(workspace)
        yield Check(name="splits", status="warn", detail="the data has not been prepared", fix=fix)
        return
    if (lock := read_lock(folder)) is None:
        yield Check(name="splits", status="fail", detail=f"{LOCK} is missing or cannot be read", fix=fix)
        return
    with ThreadPoolExecutor(1) as background:
        reasons = background.submit(staleness, folder, dataset)
        faults = [problem.message for problem in recheck(prepared, dataset, lock)]
    yield from _outcome("sources", reasons.result(), "the settings, sources and splits match the lock", fix)
    sizes = ", ".join(f"{name} {entry.rows:,}" for name, entry in lock.populations.items())
    yield from _outcome("splits", faults, f"{sizes} rows; no group crosses a boundary", fix)
    if not reasons.result():
        for entry in lock.accepted_risk:
            detail = f"{entry.source} is used at {entry.sign_off}"
            yield Check(name="attribution", status="warn", detail=detail)


def _sources(workspace: Workspace) -> list[Check]:
    dataset = workspace.plan.dataset
    try:
        find_sources(workspace.folder, dataset)
        if dataset.attribution:
            locate(workspace.folder, "attribution", dataset.attribution)
    except Refusal as refusal:
        return [
            Check(name="sources", status="fail", detail=it.message, fix=it.fix) for it in refusal.problems
        ]
    return _outcome("sources", [], "every file is there")


def _gates(workspace: Workspace, lock: CorpusLock | None) -> Iterator[Check]:
    derived_on = workspace.plan.evaluation.gates_benchmark
    fix = f"Run `maatml gates derive {workspace.folder} --write` on an evaluated run."
    if not workspace.plan.is_gated("production"):
        yield Check(name="gates", status="warn", detail="no gate blocks, so no run can pass", fix=fix)
    elif lock and derived_on and derived_on != lock.benchmark_version:
        detail = "the floors were derived on another benchmark"
        yield Check(name="gates", status="warn", detail=detail, fix=fix)


def _runs(workspace: Workspace, lock: CorpusLock | None) -> Iterator[Check]:
    faults: list[str] = []
    leaky = []
    runs = [run for run in workspace.runs.all() if run.status == "finished"]
    for run in runs:
        faults += filter(None, [workspace.weights_fault(run)])
        if lock and run.corpus_lock != lock.digest:
            try:
                if workspace.trained_on(run, "test"):
                    leaky.append(run.run_id)
            except Refusal as refusal:
                faults += [f"run {run.run_id}: {problem.message}" for problem in refusal.problems]
    if runs:
        yield from _outcome("runs", faults, f"{len(runs):,} finished, each with the weights that it trained")
    if leaky:
        detail = f"trained on rows or groups of today's test, which cannot judge them: {listing(leaky)}"
        yield Check(name="runs", status="warn", detail=detail, fix="Train again.")
