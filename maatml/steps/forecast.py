"""Which steps `run` would take, and why. Working that out writes nothing."""

from typing import Any

from maatml.data.prepared import staleness
from maatml.digests import digest_file
from maatml.errors import listing
from maatml.plan.schema import RunTier
from maatml.records.exports import MANIFEST, REPORT, Manifest
from maatml.records.files import is_held
from maatml.records.results import Step
from maatml.records.runs import Run
from maatml.steps.exports.verification import verify
from maatml.steps.verdicts.evidence import current_evidence
from maatml.steps.workspace import Workspace

_SHAPE_THE_WEIGHTS = ("architecture", "base_model", "dataset", "training", "trainer", "logger")


def forecast(workspace: Workspace, tier: RunTier) -> list[Step]:
    steps = [prepare_step(workspace)]
    if steps[0].runs:
        run, step = None, Step(name="train", runs=True, reason=_after_prepare(workspace))
    else:
        run, step = train_step(workspace, tier)
    steps.append(step)
    if run is None or step.runs:
        steps.append(Step(name="evaluate", runs=True, reason="it follows train"))
    else:
        steps.append(evaluate_step(workspace, run))
    if not workspace.plan.is_gated(tier):
        return [
            *steps,
            *(Step(name=name, runs=False, reason="there are no gates yet") for name in ("export", "verify")),
        ]
    if run is None or steps[-1].runs:
        steps.append(Step(name="export", runs=True, reason="if the gates pass"))
    else:
        steps.append(export_step(workspace, run))
    return [*steps, Step(name="verify", runs=True, reason="it checks the export")]


def prepare_step(workspace: Workspace) -> Step:
    reasons = staleness(workspace.folder, workspace.plan.dataset)
    return Step(name="prepare", runs=bool(reasons), reason="; ".join(reasons) or "the splits are fresh")


def train_step(workspace: Workspace, tier: RunTier) -> tuple[Run | None, Step]:
    """The run that has this plan's recipe and rows, finished or to be resumed, if there is one."""
    runs = [run for run in reversed(workspace.runs.all()) if run.tier == tier]
    alike = [run for run in runs if not _differences(workspace, run)]
    for run in alike:
        if run.status == "finished" and not workspace.weights_fault(run):
            reason = f"run {run.run_id} has this recipe and these rows"
            return run, Step(name="train", runs=False, reason=reason)
    for run in alike:
        was_stopped = run.status == "running" or run.error == "KeyboardInterrupt"
        if was_stopped and not is_held(workspace.output.training_lock(run.run_id)):
            return run, Step(name="train", runs=True, reason=f"run {run.run_id} was interrupted, and resumes")
    if not runs:
        return None, Step(name="train", runs=True, reason=f"there is no {tier} run yet")
    if changed := _differences(workspace, runs[0]):
        reason = f"{listing(changed)} changed since run {runs[0].run_id}"
    else:
        reason = f"run {runs[0].run_id} has no usable weights"
    return None, Step(name="train", runs=True, reason=reason)


def evaluate_step(workspace: Workspace, run: Run) -> Step:
    report, objections = current_evidence(workspace, run)
    reason = "; ".join(objections) if report else "the run has not been evaluated on test"
    return Step(
        name="evaluate",
        runs=bool(objections),
        reason=reason or "its Report is fresh, and is judged by today's gates",
    )


def export_step(workspace: Workspace, run: Run) -> Step:
    folder = workspace.output.export(run.run_id)
    if not (folder.exists() and verify(folder).ok):
        reason = "the run has no sound export; it gets one if the gates pass"
        return Step(name="export", runs=True, reason=reason)
    manifest = Manifest.read(folder / MANIFEST)
    evidence = digest_file(workspace.evaluations.evidence_path(run.run_id, run.tier))
    is_fresh = (manifest.plan, manifest.files.get(REPORT)) == (exported_plan(workspace, run), evidence)
    if is_fresh and manifest.ungated == (run.tier == "smoke"):
        return Step(name="export", runs=False, reason="the export is fresh")
    return Step(name="export", runs=True, reason="the plan or the evidence has changed since the export")


def exported_plan(workspace: Workspace, run: Run) -> dict[str, Any]:
    """Today's plan, with the sections that shaped the weights as the run had them."""
    return workspace.plan.values() | {name: run.plan[name] for name in _SHAPE_THE_WEIGHTS}


def _after_prepare(workspace: Workspace) -> str:
    return "unless prepare leaves the rows as they were" if workspace.runs.all() else "there is no run yet"


def _differences(workspace: Workspace, run: Run) -> list[str]:
    """What the run was trained with that is no longer so."""
    rows = workspace.corpus.populations
    changed = [f"the {name} rows" for name in ("train", "val") if rows[name].digest != run.populations[name]]
    if run.recipe == workspace.compiled.recipe(run.tier):
        return changed
    return changed + (workspace.compiled.recipe_changes(run.plan) or ["the recipe"])
