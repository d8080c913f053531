"""`score` and `run EVAL.yaml`: measure and judge a table of predictions made elsewhere."""

import random
from collections.abc import Sequence
from pathlib import Path

from maatml.digests import digest_file
from maatml.errors import Refusal
from maatml.judge.policies import policy_rules
from maatml.judge.privacy import release_rules
from maatml.judge.readings import read_metric
from maatml.judge.rules import judge
from maatml.measure.measuring import measure
from maatml.measure.membership import audit_membership
from maatml.measure.outcomes import Outcomes
from maatml.measure.pairing import Pair
from maatml.measure.table_outcomes import read_outcomes
from maatml.plan.policy import QualityPolicy
from maatml.plan.table_compiler import Draft, Options
from maatml.plan.table_evaluation import PrivacySettings, TableEvaluation
from maatml.progress import log
from maatml.records.decisions import GateDecision
from maatml.records.files import write_atomically
from maatml.records.privacy import Perturbation, Privacy
from maatml.records.reports import Extras, Method, Report, Source
from maatml.steps.policies.outputs import Location, answering
from maatml.steps.policies.receipts import keep_receipt


def score(
    table: Location,
    *,
    task: str | None = None,
    slices: Sequence[str] = (),
    group_by: str | None = None,
    policy: Location | None = None,
    out: Location | None = None,
    overrides: Sequence[str] = (),
) -> Report:
    """Measure a table. With a policy, `report.gates.status` is the verdict."""
    options = table_options(table, task, group_by) | {"input.slice_columns": slices}
    options |= {
        "quality_gate": None if policy is None else str(policy),
        "report.json": str(out) if out else None,
    }
    with answering([out], [table, policy]):
        draft = Draft.of_options(options, overrides)
    named = destination.report if (destination := draft.destination()) else None
    return _evaluate(draft, (named.json_file, named.markdown) if named else (out, None))


def run_evaluation(file: Location, overrides: Sequence[str] = ()) -> Report:
    """Carry out an evaluation file. Its receipt is written whatever the verdict."""
    try:
        draft = Draft.of_file(Path(file), overrides)
    except Refusal:
        remains = Draft.of_remains(Path(file), overrides)
        with answering(remains.receipt_files(), [file, *remains.files_named()]):
            raise
    return _evaluate(draft, draft.receipt_files(), file)


def table_options(table: Location, task: str | None, group_by: str | None) -> Options:
    name = Path(table).stem or str(table)
    return {
        "project": name,
        "input.path": str(table),
        "input.task_type": task,
        "input.group_column": group_by,
    }


def measure_table(
    evaluation: TableEvaluation, path: Path, overrides: Sequence[str]
) -> tuple[Report, Outcomes]:
    intervals, privacy = evaluation.uncertainty, evaluation.privacy
    method = Method(
        **intervals.model_dump(exclude={"enabled"}),
        intervals=intervals.enabled,
        min_slice_size=evaluation.input.min_slice_size,
    )
    table = read_outcomes(path, evaluation.input)
    outcomes, training = table.held_out, table.training
    source = Source(file=path.name, sha256=digest_file(path), has_ids=table.has_ids)
    report = measure(
        outcomes, method, name=evaluation.project, source=source, extras=Extras(overrides=tuple(overrides))
    )
    _doubt_class_order(report, evaluation)
    name = ", ".join(evaluation.input.baseline_prediction_column)
    found = Privacy(
        audit=audit_membership(training, outcomes, method.confidence_level) if training else None,
        perturbation=_perturbed(report, privacy),
        **dict(privacy.risk_policy),
    )
    baseline = Pair(outcomes, table.baseline).baseline_of(report, name) if table.baseline else None
    report = report.model_copy(update={"baseline": baseline, "privacy": found})
    if evaluation.release or privacy.risk_policy.need_audit:
        release = judge(release_rules(evaluation.release, report))
        report = report.model_copy(update={"privacy": found.model_copy(update={"release": release})})
    return report, outcomes


def _judged(report: Report, policy: QualityPolicy | None) -> Report:
    if policy is None:
        return report
    decision = judge(policy_rules(policy, report))
    gates = GateDecision(**dict(decision), enforced=True, policy=policy.recorded())
    return report.model_copy(update={"gates": gates})


def _evaluate(draft: Draft, files: tuple[Location | None, Location | None], *read: Location) -> Report:
    receipt, page = (Path(file) if file else None for file in files)
    with answering(files, [*read, *draft.files_named()]):
        evaluation, path = draft.compile()
        report, outcomes = measure_table(evaluation, path, draft.overrides)
        report = keep_receipt(_judged(report, evaluation.quality_gate), outcomes, receipt)
        if page:
            from maatml.render.markdown import as_markdown
            from maatml.render.receipts import receipt_page

            write_atomically(page, as_markdown(receipt_page(report)).encode())
    return report


def _doubt_class_order(report: Report, evaluation: TableEvaluation) -> None:
    """Of `fraud` and `legit`, the alphabet makes the wrong one positive."""
    auroc, is_word = report.metrics.get("auroc"), (report.positive_label or "").isalpha()
    if auroc is not None and auroc < 0.5 and is_word and not evaluation.input.class_labels:
        log.warning(
            "auroc is below 0.5, with '%s' as the positive class; input.class_labels sets another order",
            report.positive_label,
        )


def _perturbed(report: Report, privacy: PrivacySettings) -> Perturbation | None:
    if privacy.mode == "none" or not (privacy.epsilon and privacy.sensitivity):
        return None
    # Never the evaluation's seed: whoever knew it could take the noise off again.
    system, rate = random.SystemRandom(), privacy.epsilon / privacy.sensitivity
    metrics: dict[str, float | None] = {}
    for name in report.metrics:
        reading, noise = read_metric(report, name), system.expovariate(rate) - system.expovariate(rate)
        metrics[name] = None if reading.doubt or reading.value is None else reading.value + noise
    return Perturbation(epsilon=privacy.epsilon, sensitivity=privacy.sensitivity, metrics=metrics)
