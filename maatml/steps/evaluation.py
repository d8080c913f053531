"""`evaluate`: measure a run on a population, judge it, and keep the Report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from maatml.errors import Problem, Refusal, refuse
from maatml.judge.operating_points import budget_rules
from maatml.plan.evaluation import Budget
from maatml.plan.overrides import as_overrides
from maatml.plan.tree import dotted
from maatml.progress import log
from maatml.records.ledger import LookKind
from maatml.records.reports import Report, Subject
from maatml.records.runs import LATEST, Run
from maatml.steps.assessment import Assessment
from maatml.steps.verdicts.evidence import current_evidence, why_exploratory
from maatml.steps.verdicts.gating import judge_gates, other_benchmark
from maatml.steps.verdicts.spends import begin_look, end_look
from maatml.steps.workspace import Folder, Workspace


@dataclass(frozen=True)
class Occasion:
    """Why a Report is being made, which decides how it is judged and where it is kept."""

    gated: bool = False
    look: LookKind = "look"
    force: bool = False
    folder: str = ""
    budget: Budget | None = None
    """What a confirmation answers to, beside the gates."""


def evaluate(
    folder: Folder,
    run: str = LATEST,
    *,
    split: Literal["train", "val", "test"] = "test",
    gate: bool = False,
    strict_population: bool = False,
    blind: bool = False,
    force: bool = False,
    cache: bool | None = None,
    limit: int | None = None,
    device: str | None = None,
    overrides: Sequence[str] = (),
) -> Report:
    """Evaluate a run. Under `gate` or `blind`, `report.gates.status` is the verdict."""
    workspace = Workspace.open(folder, [*overrides, *as_overrides(device=device)])
    if split not in ("train", "val", "test") or (blind and split != "test"):
        raise refuse("--split takes train, val or test", fix="The blind rows are reached by --blind alone.")
    if limit is not None and limit < 1:
        raise refuse("--limit must be at least 1")
    if gate or blind:
        is_whole = limit is None and split != "train"
        check_gateable(workspace, "--blind" if blind else "--gate", is_whole)
    found = workspace.runs.finished(run)
    _notice_training_overrides(workspace, found)
    if blind:
        _check_frozen(workspace, found)
    assessment = Assessment(workspace, found, "blind" if blind else split, limit, cache)
    if mismatch := other_benchmark(workspace, assessment.subject):
        if strict_population:
            raise refuse(mismatch, fix="Derive them again with `maatml gates derive --write`.")
        log.warning(mismatch)
    if gate or blind:
        check_evidence(assessment.subject)
    return conclude(assessment, Occasion(gate or blind, "blind" if blind else "look", force))


def conclude(assessment: Assessment, occasion: Occasion) -> Report:
    """Log the look, measure, judge, and keep the Report."""
    workspace, subject = assessment.workspace, assessment.subject
    is_held_out = subject.split in ("test", "blind")
    look = begin_look(workspace, subject, occasion.look, occasion.force) if is_held_out else None
    report = assessment.report()
    further = budget_rules(report, occasion.budget, "blocking") if occasion.budget else ()
    decision = judge_gates(workspace, report, *further, enforced=occasion.gated)
    if occasion.gated or not report.extras.exploratory:
        report = report.model_copy(update={"gates": decision})
    path = workspace.evaluations.keep(report, occasion.folder)
    if look and look.is_spend:
        end_look(workspace, look, decision.status, path)
    return report


def check_gateable(workspace: Workspace, what: str, is_whole: bool = True) -> None:
    """Refuse a verdict on anything but the plan as it is written, and a whole held-out population."""
    compiled = workspace.compiled
    fix = "Put the change in model.yml, or use `maatml evaluate` without a gate to explore it."
    rule = f"{what} judges the plan as it is written"
    problems = [
        compiled.problem(key, f"{rule}, so {dotted(key)} cannot be overridden", fix)
        for key in compiled.departures
    ]
    if not is_whole:
        message = f"{what} needs a whole held-out population: no --limit, and not --split train"
        problems.append(Problem(message))
    if problems:
        raise Refusal(*problems)


def check_evidence(subject: Subject, excused: Sequence[str] = ()) -> None:
    if reasons := why_exploratory(subject, excused):
        raise refuse(
            f"this evaluation cannot give a verdict: {'; '.join(reasons)}",
            fix="Train again on the plan as it is.",
        )


def _check_frozen(workspace: Workspace, run: Run) -> None:
    report, reasons = current_evidence(workspace, run)
    if run.tier != "production":
        reasons.append(f"run {run.run_id} is a smoke run")
    if report and not reasons:
        reasons += judge_gates(workspace, report).reasons
    if reasons:
        raise refuse(f"the blind rows are for a run that passes its gates on test, but {'; '.join(reasons)}")


def _notice_training_overrides(workspace: Workspace, run: Run) -> None:
    asked = workspace.plan.training_at(run.tier).model_dump(mode="json")
    overridden = {key[1] for key in workspace.compiled.overridden if key[0] == "training" and key[1:]}
    for name in sorted(name for name in overridden if asked.get(name) != run.task.training.get(name)):
        log.warning(
            "training.%s has no effect here: run %s keeps the settings that it trained with", name, run.run_id
        )
