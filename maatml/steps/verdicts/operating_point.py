"""`operating-point derive`: choose a threshold on val, write it, and confirm it once on test."""

from functools import partial
from math import inf, isfinite

import numpy as np

from maatml.errors import Refusal, refuse
from maatml.judge.operating_points import Curve, contenders, first_confident
from maatml.judge.readings import gain
from maatml.judge.rules import decide
from maatml.plan.edits import Edit
from maatml.plan.tree import dotted
from maatml.records.base import now
from maatml.records.decisions import Decision
from maatml.records.derivations import Point, Sweep
from maatml.records.evaluations import next_numbered
from maatml.records.reports import Method, Report
from maatml.records.results import OperatingPoint
from maatml.records.runs import LATEST, Run
from maatml.steps.assessment import Assessment
from maatml.steps.evaluation import Occasion, check_evidence, conclude
from maatml.steps.verdicts.cuts import Cuts
from maatml.steps.verdicts.evidence import objections
from maatml.steps.verdicts.gating import NO_GATES
from maatml.steps.verdicts.rewriting import rewrite
from maatml.steps.workspace import Folder, Workspace

MAX_POINTS = 5_000


def derive_operating_point(
    folder: Folder,
    run: str = LATEST,
    *,
    split: str = "val",
    write: bool = False,
    confirm_on_test: bool = False,
) -> OperatingPoint:
    """Sweep the thresholds of a run's val evaluation for the best objective under the budget."""
    if split != "val":
        raise refuse(
            f"an operating point comes from val, never from {split}",
            fix="--confirm-on-test checks it on test.",
        )
    workspace = Workspace.open(folder)
    found = workspace.runs.finished(run)
    if found.tier == "smoke" and (write or confirm_on_test):
        raise refuse(f"run {found.run_id} is a smoke run, so its threshold is neither written nor confirmed")
    sweep = _sweep(workspace, found)
    with workspace.output.locked():
        sweep.write(next_numbered(workspace.output.operating_points, found.run_id))
    if (chosen := sweep.chosen) is None:
        return OperatingPoint(**dict(sweep), status="investigate")
    changes = ""
    if write:
        edit = Edit(workspace.compiled.threshold_key, chosen.threshold, _note(sweep, chosen))
        changes = rewrite(workspace, [edit])
        workspace = Workspace.open(folder)
    confirmation = _confirm(workspace.at_threshold(chosen.threshold), found) if confirm_on_test else None
    status = confirmation.status if confirmation else "pass"
    return OperatingPoint(
        **dict(sweep), status=status, written=write, diff=changes, confirmation=confirmation
    )


def _sweep(workspace: Workspace, run: Run) -> Sweep:
    compiled, settings = workspace.compiled, workspace.plan.evaluation.operating_point
    if compiled.wiring.architecture.kind == "regression":
        raise refuse("a regressor has no threshold to choose")
    if settings.objective is None:
        fix = "For example: {objective: recall, budget: {metric: false_positive_rate, max: 0.05}}"
        key = ("evaluation", "operating_point")
        raise Refusal(compiled.problem(key, f"{dotted(key)}.objective is not set", fix))
    report, budget = _val_report(workspace, run), settings.budget
    cuts = Cuts(workspace, run, report, [settings.objective, *([budget.metric] if budget else [])])
    sign = gain(compiled.wiring.metrics()[settings.objective], 1)
    curve = Curve(cuts.thresholds, sign * cuts.values[settings.objective], cuts.values[cuts.metrics[-1]])

    ranked = contenders(curve, budget)
    bounded = partial(_bounded_point, cuts)
    best = bounded(int(ranked[0])) if len(ranked) else None
    surest = first_confident(ranked, budget, lambda index: bounded(index).interval) if budget else None
    confident = None if surest is None else bounded(surest)
    tried = len(cuts.thresholds)
    shown = np.unique(np.linspace(0, tried - 1, min(tried, MAX_POINTS)).astype(int))
    assert report.subject is not None
    return Sweep(
        run_id=run.run_id,
        created=now(),
        population=report.subject.rows,
        outcomes=report.outcomes,
        threshold_key=settings.threshold_key,
        objective=settings.objective,
        budget_metric=budget.metric if budget else None,
        budget=budget.limits if budget else {},
        cuts=tried,
        points=tuple(_point(cuts, index) for index in shown.tolist()),
        best=best,
        confident=confident,
        chosen=confident if budget and budget.confident else best,
    )


def _point(cuts: Cuts, index: int) -> Point:
    values = {name: float(column[index]) for name, column in cuts.values.items()}
    metrics = {name: value if isfinite(value) else None for name, value in values.items()}
    return Point(threshold=float(cuts.thresholds[index]), metrics=metrics)


def _bounded_point(cuts: Cuts, index: int) -> Point:
    point = _point(cuts, index)
    measured = cuts.measured(point.threshold, Method())
    interval = measured.intervals.get(cuts.metrics[-1])
    return point.model_copy(update={"interval": interval, "counts": measured.counts})


def _val_report(workspace: Workspace, run: Run) -> Report:
    """Of the whole val Reports that still hold but for their threshold, the one decoded lowest."""
    excused = [dotted(workspace.compiled.threshold_key)]
    paths = [*reversed(workspace.evaluations.history(run.run_id, "val"))]
    if run.selection:
        paths.append(workspace.evaluations.selection(run.run_id, run.selection.chosen))
    reports = [Report.read(path) for path in paths if path.exists()]
    usable = [report for report in reports if not objections(workspace, run, report, excused)]
    if not usable:
        why = f": {'; '.join(objections(workspace, run, reports[0], excused))}" if reports else ""
        fix = f"Run `maatml evaluate --checkpoint {run.run_id} --split val`."
        raise refuse(f"run {run.run_id} has no whole val evaluation to sweep{why}", fix=fix)
    cached = [report for report in usable if report.subject and report.subject.predictions]
    return min(cached or usable, key=lambda it: inf if it.threshold is None else it.threshold)


def _confirm(workspace: Workspace, run: Run) -> Decision:
    assessment = Assessment(workspace, run, "test")
    check_evidence(assessment.subject, excused=[dotted(workspace.compiled.threshold_key)])
    budget = workspace.plan.evaluation.operating_point.budget
    occasion = Occasion(gated=True, look="confirmation", budget=budget)
    decision = conclude(assessment, occasion).gates
    assert decision is not None
    # Floors are derived after the threshold is fixed, so here a budget is rule enough.
    return decide([ruling for ruling in decision.rules if not (budget and ruling.name == NO_GATES)])


def _note(sweep: Sweep, chosen: Point) -> str:
    values = ", ".join(f"{name} {value:.3g}" for name, value in chosen.metrics.items())
    return f"best of {sweep.cuts} cuts on val: {values}, from {sweep.run_id}"
