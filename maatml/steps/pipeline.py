"""`run`: prepare, train, gated evaluate, export and verify, skipping whatever is fresh."""

from collections.abc import Sequence

from maatml.judge.rules import worst
from maatml.plan.schema import RunTier
from maatml.progress import log
from maatml.records.base import now
from maatml.records.reports import Report
from maatml.records.results import Passage, Step
from maatml.records.runs import Run
from maatml.steps import forecast
from maatml.steps.assessment import Assessment
from maatml.steps.evaluation import Occasion, check_evidence, check_gateable, conclude
from maatml.steps.exports.exporting import write_export
from maatml.steps.exports.verification import verify
from maatml.steps.preparation import prepare_plan
from maatml.steps.training import begin_run, fit_run
from maatml.steps.verdicts.evidence import current_evidence
from maatml.steps.verdicts.gating import judge_gates, other_benchmark
from maatml.steps.verdicts.release import clearance
from maatml.steps.workspace import Folder, Workspace


def run(folder: Folder, *, smoke: bool = False, overrides: Sequence[str] = ()) -> Passage:
    """Take a model folder as far as its gates allow."""
    workspace = Workspace.open(folder, overrides)
    check_gateable(workspace, "`run`")
    tier: RunTier = "smoke" if smoke else "production"
    steps: list[Step] = []

    def is_due(step: Step) -> bool:
        steps.append(step)
        log.info("%s: %s%s", step.name, "" if step.runs else "skipped, ", step.reason)
        return step.runs

    if is_due(forecast.prepare_step(workspace)):
        workspace.corpus = prepare_plan(workspace.compiled)
    trained, step = forecast.train_step(workspace, tier)
    if is_due(step) or trained is None:
        trained = fit_run(workspace, trained or begin_run(workspace, tier))
    if not smoke and workspace.runs.find().run_id != trained.run_id:
        trained = workspace.runs.update(trained.run_id, preferred=now())  # So that `latest` means it.
    is_due(forecast.evaluate_step(workspace, trained))
    report = _gated_report(workspace, trained)

    assert report.gates is not None
    decision = report.gates if smoke else clearance(workspace, trained, report, ())
    if not decision.passed:
        return Passage(
            status=decision.status, run_id=trained.run_id, steps=tuple(steps), report=report, gates=decision
        )
    if is_due(forecast.export_step(workspace, trained)):
        write_export(workspace, trained, (report, decision), ungated=smoke)
    is_due(Step(name="verify", runs=True, reason="it checks the export"))
    verification = verify(workspace.output.export(trained.run_id))
    return Passage(
        status=worst([decision.status, "pass" if verification.ok else "fail"]),
        run_id=trained.run_id,
        steps=tuple(steps),
        report=report,
        gates=decision,
        export=verification.path,
        verification=verification,
    )


def _gated_report(workspace: Workspace, trained: Run) -> Report:
    report, objections = current_evidence(workspace, trained)
    if report is None or objections:
        assessment = Assessment(workspace, trained, "test")
        check_evidence(assessment.subject)
        report = conclude(assessment, Occasion(gated=True))
    elif (decision := judge_gates(workspace, report)) != report.gates:
        report = report.model_copy(update={"gates": decision, "created": now()})
        workspace.evaluations.keep(report)
    if report.subject and (mismatch := other_benchmark(workspace, report.subject)):
        log.warning(mismatch)
    return report
