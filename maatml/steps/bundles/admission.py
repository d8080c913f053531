"""Whether a folder may take in a run: it is of this model and recipe, and displaces nothing."""

from pathlib import Path

from maatml.errors import Refusal, listing, refuse
from maatml.plan.compiled import Compiled
from maatml.plan.compiler import compile_plan
from maatml.plan.overrides import parse_override
from maatml.progress import log
from maatml.records.files import is_held
from maatml.records.runs import Run
from maatml.steps.workspace import Workspace

_OF_THE_MACHINE = ("trainer", "logger")


def check_belongs(workspace: Workspace, run: Run, path: Path, force: bool) -> None:
    plan = workspace.plan
    if (run.name, run.architecture) != (plan.name, plan.architecture):
        theirs, ours = (f"{it.name} ({it.architecture})" for it in (run, plan))
        raise refuse(f"the bundle is of another model: {theirs}, and this folder is {ours}", file=path)
    if run.status != "finished":
        raise refuse(f"run {run.run_id} had not finished training", file=path)
    difference = (
        f"it is of version {run.version}, and this folder is {plan.version}"
        if run.version != plan.version
        else _other_recipe(workspace, run)
    )
    if difference and not force:
        raise refuse(difference, file=path, fix="--force adopts it all the same, as for a baseline.")
    if difference:
        log.warning(difference)


def _other_recipe(workspace: Workspace, run: Run) -> str | None:
    try:
        compiled = _plan_here(workspace.folder, run)
    except Refusal as refusal:
        return f"it has another recipe: its overrides do not fit this plan ({refusal.problems[0].message})"
    if compiled.recipe(run.tier) == run.recipe:
        return None
    keys = listing(compiled.recipe_changes(run.plan))
    return f"it has another recipe than this folder, in {keys or 'its smoke settings'}"


def _plan_here(folder: Path, run: Run) -> Compiled:
    """This folder's plan under the run's overrides, less those that only its own machine could serve."""
    # Compiling loads plugins, and a bundle never gets to say which code runs.
    overrides = [it for it in map(parse_override, run.overrides) if it.key[0] != "plugins"]
    try:
        return compile_plan(folder, [it.text for it in overrides])
    except Refusal:
        return compile_plan(folder, [it.text for it in overrides if it.key[0] not in _OF_THE_MACHINE])


def check_vacant(workspace: Workspace, run: Run, force: bool) -> bool:
    """Whether the run is here already."""
    present = workspace.runs.by_id().get(run.run_id)
    is_rival = present and present.status == "finished" and present.weights_hash != run.weights_hash
    if present and is_rival and not workspace.weights_fault(present):
        place = workspace.output.run(run.run_id)
        raise refuse(
            f"run {run.run_id} finished here too, with other weights, which adopting would destroy",
            fix=f"Adopt it into another copy of the folder, or first move {place} away and use --force.",
        )
    if present and not force:
        raise refuse(f"run {run.run_id} is here already", fix="--force merges the two, and drops no spend.")
    if is_held(workspace.output.training_lock(run.run_id)):
        raise refuse(f"run {run.run_id} is training here now")
    return present is not None
