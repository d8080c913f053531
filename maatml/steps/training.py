"""`train`: make a run, or continue one."""

import time
from collections.abc import Sequence
from typing import Any

from maatml.data.seen import keep_seen
from maatml.engine.job import Job
from maatml.errors import Refusal, refuse
from maatml.plan.overrides import as_overrides
from maatml.plan.schema import RunTier
from maatml.progress import log
from maatml.records.base import now
from maatml.records.environment import describe_environment
from maatml.records.files import is_held, locked
from maatml.records.runs import Run
from maatml.steps.drafting import draft_run
from maatml.steps.selection import select
from maatml.steps.workspace import Folder, Workspace


def train(
    folder: Folder,
    *,
    seed: int | None = None,
    smoke: bool = False,
    resume: str | None = None,
    device: str | None = None,
    overrides: Sequence[str] = (),
) -> Run:
    """Train a new run, or with `resume` finish an interrupted one exactly as it would have gone."""
    overrides = [*overrides, *as_overrides(seed=seed, device=device)]
    workspace = Workspace.open(folder, overrides)
    if resume is None:
        return fit_run(workspace, begin_run(workspace, "smoke" if smoke else "production"))
    if any(key[0] not in ("trainer", "logger") for key in workspace.compiled.overridden):
        fix = "Only `trainer` and `logger` may be overridden."
        raise refuse("a resumed run keeps its own settings", fix=fix)
    run = _unfinished(workspace, resume)
    return fit_run(Workspace.open(folder, [*run.overrides, *overrides]), run)


def begin_run(workspace: Workspace, tier: RunTier) -> Run:
    """Record a run that has yet to train."""
    run = draft_run(workspace, tier)
    keep_seen(workspace.folder, workspace.plan.dataset, workspace.output.run(run.run_id))
    workspace.runs.add(run)
    return run


def fit_run(workspace: Workspace, run: Run) -> Run:
    """Train a recorded run to its end, from its newest checkpoint if it has one."""
    if any(workspace.corpus.populations[name].digest != run.populations[name] for name in ("train", "val")):
        raise refuse(f"the rows have changed since run {run.run_id} began", fix="Train a new run.")
    lock = workspace.output.training_lock(run.run_id)
    if is_held(lock):
        raise refuse(f"run {run.run_id} is training in another process")
    with locked(lock):
        # Another process may have finished it since it was looked up, and its weights must then stand.
        if (run := workspace.runs.find(run.run_id)).status == "finished":
            return run
        try:
            if run.status != "running":
                workspace.runs.update(run.run_id, status="running", error=None)
            return workspace.runs.update(run.run_id, **_fitted(workspace, run), finished=now())
        except BaseException as error:
            workspace.runs.update(run.run_id, status="failed", error=cause_of(error))
            raise


def cause_of(error: BaseException) -> str:
    """What a record may say of an error. The text of any but a Refusal might quote a row."""
    return str(error) if isinstance(error, Refusal) else type(error).__name__


def _fitted(workspace: Workspace, run: Run) -> dict[str, Any]:
    from maatml.engine.devices import describe_torch
    from maatml.engine.training import fit

    compiled, directory = workspace.compiled, workspace.output.run(run.run_id)
    architecture = compiled.wiring.architecture
    task = run.task.restore(architecture, workspace.folder)
    train_rows, val_rows = (workspace.population(name).rows for name in ("train", "val"))
    log.info("Training run %s on %s rows", run.run_id, f"{len(train_rows):,}")
    plan, started = workspace.plan, time.monotonic()
    rows = train_rows, val_rows
    fitted = fit(Job(architecture, task, *rows, directory, plan.trainer, plan.logger, compiled.plugin_paths))
    weights, selection = fitted.candidates[-1], None
    if task.training.select_by:
        weights, selection = select(workspace, run, task.training.select_by, fitted.candidates)
    # The machine is the one that trained, and the revision is the one that the plan came from.
    revision = run.environment.model_dump(include={"git_sha", "git_dirty"})
    return {
        "status": "finished",
        "error": None,
        "weights": weights.relative_to(directory).as_posix(),
        "weights_hash": workspace.digest(weights),
        "selection": selection,
        "seconds": round(time.monotonic() - started, 3),
        "environment": describe_environment(workspace.folder, describe_torch()).model_copy(update=revision),
        **{name: getattr(fitted, name) for name in ("steps", "device", "facts", "curve")},
    }


def _unfinished(workspace: Workspace, name: str) -> Run:
    unfinished = [run for run in workspace.runs.all() if run.status != "finished"]
    run = unfinished[-1] if name == "latest" and unfinished else workspace.runs.find(name)
    if run.status == "finished":
        raise refuse(f"run {run.run_id} has already finished")
    return run
