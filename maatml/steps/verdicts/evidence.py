"""Whether a Report still describes what is on disk, and may stand as evidence."""

from collections.abc import Collection, Iterator
from typing import Any

from maatml.errors import Refusal, listing
from maatml.plan.compiled import Compiled
from maatml.plan.overrides import spell
from maatml.plan.tree import differing_keys, dotted
from maatml.records.reports import Report, Subject
from maatml.records.runs import Run
from maatml.steps.workspace import Workspace

_CONTENTS = {"contents.plugins": "the folder's plugin code", "contents.schema": "the file of dataset.schema"}


def why_exploratory(subject: Subject, excused: Collection[str] = ()) -> tuple[str, ...]:
    """Why a Report of this subject is no release evidence. Overrides of `excused` keys do not count."""
    departures = [key for key in subject.departures if key not in excused]
    reasons = {
        f"it overrides {listing(departures)}": departures,
        f"it is limited to {subject.limit} rows": subject.limit is not None,
        f"run {subject.run_id} trained on these {subject.split} rows or their groups": subject.trained_on,
    }
    return tuple(reason for reason, applies in reasons.items() if applies)


def _departures_of(run: Run, compiled: Compiled) -> list[str]:
    """The keys that the run overrode in training, unless the plan has since come to say the same."""
    today = {dotted(key): value for key, value in compiled.leaves.items()}
    return [key for key, value in run.departures.items() if today.get(key) != value]


def all_departures(run: Run, compiled: Compiled) -> tuple[str, ...]:
    """The overridden keys that make a Report of the run under this plan exploratory."""
    return (*map(dotted, compiled.departures), *_departures_of(run, compiled))


def objections(
    workspace: Workspace, run: Run, report: Report | None, excused: Collection[str] = ()
) -> list[str]:
    """All that stands between the Report and being today's evidence on the run. None: it holds."""
    if report is None or report.subject is None:
        command = f"maatml evaluate --checkpoint {run.run_id} --gate"
        return [f"run {run.run_id} has no whole, un-overridden evaluation on test (run `{command}`)"]
    subject = report.subject
    found = [f"its Report is exploratory: {reason}" for reason in why_exploratory(subject, excused)]
    if report.edited:
        found.append("its Report was changed after it was written")
    if fault := workspace.weights_fault(run):
        found.append(fault)
    elif (subject.run_id, subject.weights) != (run.run_id, run.weights_hash):
        found.append(f"the Report describes other weights than those of run {run.run_id}")
    found += _changed_settings(subject.settings, workspace.compiled.measurement, excused)
    overridden = _departures_of(run, workspace.compiled)
    found += [f"run {run.run_id} was trained with {key} overridden" for key in overridden]
    try:
        population = workspace.corpus.populations.get(subject.split)
    except Refusal as stale:
        return [*found, *(f"{problem.message} (run `maatml prepare`)" for problem in stale.problems)]
    if population is None or population.digest != subject.rows:
        rows = "benchmark" if subject.split == "test" else f"{subject.split} population"
        found.append(f"the {rows} has changed since run {run.run_id} was evaluated")
    return found or _seen_since(workspace, run, subject.split)


def _seen_since(workspace: Workspace, run: Run, split: str) -> list[str]:
    """A stricter isolation can leave the held-out rows as they were, and yet no longer apart from the run."""
    try:
        if run.corpus_lock != workspace.corpus.digest and workspace.trained_on(run, split):
            return [f"by today's dataset, run {run.run_id} trained on these {split} rows or their groups"]
    except Refusal as refusal:
        return [problem.message for problem in refusal.problems]
    return []


def current_evidence(workspace: Workspace, run: Run) -> tuple[Report | None, list[str]]:
    """The run's Report on test, and the objections to it."""
    report = workspace.evaluations.evidence(run.run_id, run.tier)
    found = objections(workspace, run, report)
    if report and report.subject and report.subject.split != "test":
        found.append(f"the Report is of {report.subject.split}, not of test")
    if report and not found and report.privacy.audit is None and is_audited(workspace, run):
        found.append("its Report has no privacy audit, which the policy now needs (evaluate again)")
    return report, found


def is_audited(workspace: Workspace, run: Run) -> bool:
    """Whether the policy needs a membership audit, and the rows that the run trained on are still at hand."""
    policy = workspace.plan.policy_at(run.tier)
    if policy is None or not policy.privacy.need_audit:
        return False
    return workspace.corpus.populations["train"].digest == run.populations["train"]


def _changed_settings(then: dict[str, Any], now: dict[str, Any], excused: Collection[str]) -> Iterator[str]:
    for key in differing_keys(then, now):
        if key in excused:
            continue
        if key in _CONTENTS:
            yield f"{_CONTENTS[key]} has changed since the evaluation"
        else:
            yield f"{key} was {spell(then.get(key))} at the evaluation, and is now {spell(now.get(key))}"
