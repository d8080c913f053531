"""A baseline's evidence. It is what shipped, so it keeps its own threshold and its own architecture."""

from dataclasses import replace

from maatml.errors import refuse
from maatml.plan.plugins import load_plugins
from maatml.plan.tree import dotted, flatten
from maatml.records.reports import Report
from maatml.records.runs import Run
from maatml.records.verdicts import recorded_releases
from maatml.steps.assessment import Assessment
from maatml.steps.evaluation import Occasion, conclude
from maatml.steps.verdicts.evidence import objections
from maatml.steps.workspace import Workspace


def replayed(workspace: Workspace, run: Run) -> Report:
    """A Report on today's benchmark that leaves the run's own evidence alone."""
    return conclude(Assessment(workspace, run, "test"), Occasion(folder="replay"))


def baseline_evidence(workspace: Workspace, run: Run, replay: bool) -> tuple[Report | None, list[str]]:
    """The Report to compare with, and the objections to it."""
    report = workspace.evaluations.evidence(run.run_id, run.tier)
    if run.tier == "smoke":
        return report, [f"run {run.run_id} is a smoke run"]
    threshold = report.threshold if report else workspace.plan.evaluation.score_threshold
    if releases := [it for it in recorded_releases(workspace.output).read() if it.run_id == run.run_id]:
        threshold = releases[-1].threshold

    if replay and not workspace.weights_fault(run):
        report = replayed(_as_trained(workspace.at_threshold(threshold), run), run)
    elif report and report.threshold != threshold:
        earlier = map(Report.read, reversed(workspace.evaluations.history(run.run_id, "test")))
        report = next((it for it in earlier if it.threshold == threshold and not it.caveats), None)
    excused = [dotted(workspace.compiled.threshold_key), "evaluation.slices", "evaluation.predictor"]
    return report, objections(workspace, run, report, excused)


def _as_trained(workspace: Workspace, run: Run) -> Workspace:
    """Today's rows and metrics, answered by the run's own family."""
    compiled = workspace.compiled
    if run.architecture == compiled.plan.architecture:
        return workspace
    registry = load_plugins(compiled.plugin_paths)
    architecture = registry.architectures.get(run.architecture)
    name = flatten(run.plan).get(("evaluation", "predictor")) or (architecture and architecture.predictor)
    if architecture is None or name not in registry.predictors:
        message = f"run {run.run_id} is a {run.architecture}, which no plugin gives any more"
        raise refuse(message, fix="List its plugin under `plugins` again.")
    wiring = replace(
        compiled.wiring, architecture=architecture, predictor_name=name, predictor=registry.predictors[name]
    )
    plan = compiled.plan.model_copy(update={"architecture": run.architecture})
    return workspace.under(replace(compiled, plan=plan, wiring=wiring))
