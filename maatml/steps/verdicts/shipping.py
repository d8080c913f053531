"""`ship-check`: one verdict from the floors, the baseline, and the population."""

from collections.abc import Iterator

from maatml.errors import refuse
from maatml.judge.readings import read_metric
from maatml.judge.regressions import regression_rule
from maatml.judge.rules import Condition, Rule, judge
from maatml.measure.pairing import Pair
from maatml.plan.evaluation import slice_of
from maatml.records.base import now
from maatml.records.reports import Report
from maatml.records.runs import LATEST, Run
from maatml.records.verdicts import Change, Delta, Verdict, recorded_releases, recorded_verdicts
from maatml.steps.assessment import stored_outcomes
from maatml.steps.verdicts.baselines import baseline_evidence, replayed
from maatml.steps.verdicts.evidence import current_evidence, objections
from maatml.steps.verdicts.gating import other_benchmark
from maatml.steps.verdicts.policy_baselines import beside_baseline, compared_gates
from maatml.steps.verdicts.release import clearance, note_release
from maatml.steps.workspace import Folder, Workspace

MAX_FLIPS_LISTED = 1_000


def ship_check(
    folder: Folder,
    candidate: str = LATEST,
    baseline: str | None = None,
    *,
    replay: bool = False,
    max_regression: float | None = None,
) -> Verdict:
    """Say whether the candidate may ship, and record the answer. With no baseline it is a first release."""
    if max_regression is not None and not 0 <= max_regression < float("inf"):
        raise refuse("--max-regression must be a number from 0 up")
    workspace = Workspace.open(folder)
    run = workspace.runs.finished(candidate)
    # A blank name, as an unset variable gives, must not make this a first release.
    rival = None if baseline is None else workspace.runs.finished(baseline)

    report, against = current_evidence(workspace, run)
    if replay and not workspace.weights_fault(run):
        report = replayed(workspace, run)
        against = objections(workspace, run, report)
    earlier, against_baseline = baseline_evidence(workspace, rival, replay) if rival else (None, [])
    population = judge(_population_rules(workspace, (report, earlier), against_baseline))
    delta = None
    if report and earlier and population.passed and not against:
        report = beside_baseline(workspace, report, earlier, keep=not replay)
        delta = _delta(workspace, (report, earlier), max_regression)
    absolute = clearance(workspace, run, report, against, rival)

    parts = [absolute, *([delta] if delta else []), population]
    verdict = Verdict(
        created=now(),
        ship=all(part.passed for part in parts),
        candidate=run.run_id,
        baseline=rival.run_id if rival else None,
        reasons=tuple(dict.fromkeys(reason for part in parts for reason in part.reasons)),
        notes=tuple(_notes(workspace, run, rival, (report, earlier), absolute.self_derived)),
        self_derived=absolute.self_derived,
        replayed=replay,
        benchmark_version=report.subject.rows if report and report.subject else None,
        plan_hash=workspace.compiled.hash,
        absolute=absolute,
        delta=delta,
        population=population,
    ).sealed()
    recorded_verdicts(workspace.output).append(verdict)
    if verdict.ship and report:
        note_release(workspace, run, report)
    return verdict


def _population_rules(
    workspace: Workspace, reports: tuple[Report | None, Report | None], against_baseline: list[str]
) -> Iterator[Rule]:
    candidate, baseline = (report and report.subject for report in reports)
    for objection in against_baseline:
        reason = f"the baseline cannot be compared: {objection}; --replay evaluates both again"
        yield Condition("baseline_evidence", False, reason)
    if candidate and baseline:
        same = candidate.rows == baseline.rows
        apart = "the two Reports are of different benchmarks; --replay evaluates both on today's"
        reason = f"both Reports are of benchmark {candidate.rows[:12]}" if same else apart
        yield Condition("same_population", same, reason)
    elif not against_baseline:
        yield Condition("same_population", True, "there is no second Report to compare")
    if candidate and (mismatch := other_benchmark(workspace, candidate)):
        yield Condition("floors_population", False, mismatch, "advisory")


def _delta(workspace: Workspace, reports: tuple[Report, Report], allowance: float | None) -> Delta | None:
    gates, declared = compared_gates(workspace.plan), workspace.compiled.wiring.metrics()
    if "blocking" not in gates.values():
        return None
    metrics = {metric for _, metric in gates}
    pair = Pair(*(stored_outcomes(workspace, report, metrics) for report in reports))
    if pair.candidate.ids != pair.baseline.ids:
        reason = "the two evaluations know the rows by different ids; --replay evaluates both again"
        return Delta(**dict(judge([Condition("paired_rows", False, reason)])))
    changes, rules = [], []
    for (name, metric), tier in gates.items():
        candidate, baseline = (read_metric(report, metric, slice_of(name)) for report in reports)
        changes.append(_change(pair, reports[0], name, metric, (candidate.value, baseline.value)))
        rules.append(regression_rule(changes[-1], declared[metric], (candidate, baseline), allowance, tier))
    return Delta(**dict(judge(rules)), changes=tuple(changes))


def _change(
    pair: Pair, report: Report, gate: str, metric: str, values: tuple[float | None, float | None]
) -> Change:
    candidate, baseline = values
    change = Change(
        gate=gate, metric=metric, candidate=candidate, baseline=baseline, difference=None, interval=None
    )
    if candidate is None or baseline is None:
        return change
    rows = pair.candidate.slice_rows(selector[0])[selector[1]] if (selector := slice_of(gate)) else None
    found: dict[str, object] = {
        "difference": candidate - baseline,
        "interval": pair.interval(metric, report.method, rows),
    }
    for side, flipped in zip(("better", "worse"), pair.flips(metric, rows) or (), strict=False):
        ids = tuple(pair.candidate.ids[index] for index in flipped[:MAX_FLIPS_LISTED])
        found |= {side: len(flipped), f"{side}_ids": ids}
    return change.model_copy(update=found)


def _notes(
    workspace: Workspace,
    run: Run,
    rival: Run | None,
    reports: tuple[Report | None, Report | None],
    self_derived: bool,
) -> Iterator[str]:
    if rival is None:
        yield "There is no baseline, so this is judged as a first release."
        if others := [
            it.run_id for it in recorded_releases(workspace.output).read() if it.run_id != run.run_id
        ]:
            yield f"Run {others[-1]} has shipped from this folder. Name it as the baseline to compare."
    elif rival.run_id == run.run_id:
        yield "The candidate is the baseline: a run compared against itself shows nothing."
    elif rival.weights_hash == run.weights_hash:
        yield "The candidate and the baseline have identical weights."
    if reports[0] and reports[1] and reports[0].threshold != reports[1].threshold:
        yield f"The baseline keeps its threshold of {reports[1].threshold}, against {reports[0].threshold}."
    if run.tier == "production" and run.recipe != workspace.compiled.recipe() and not run.overrides:
        yield "The candidate was trained on another recipe than the one in model.yml now."
    if self_derived:
        yield "The floors were derived from this candidate, which passes them by construction (self_derived)."
