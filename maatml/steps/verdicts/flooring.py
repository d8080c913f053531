"""`gates derive`: the floors that some runs' evidence supports."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maatml.errors import Problem, Refusal, refuse, suggest
from maatml.judge.floors import Source, Thinness, derive_floor, note_of
from maatml.judge.rules import within
from maatml.measure.measuring import measurement
from maatml.measure.outcomes import Outcomes
from maatml.plan.edits import Edit
from maatml.plan.evaluation import metric_of, slice_of
from maatml.records.derivations import Floor, written_floors
from maatml.records.reports import Method, Report
from maatml.records.results import Derivation
from maatml.records.runs import LATEST
from maatml.steps.assessment import stored_outcomes
from maatml.steps.studies.seed_runs import check_no_survivors, seed_runs
from maatml.steps.verdicts.evidence import current_evidence
from maatml.steps.verdicts.rewriting import rewrite
from maatml.steps.workspace import Folder, Workspace

# Thinness decides here, where a Report would leave small samples without an interval.
_METHOD = Method(min_samples=1, min_slice_size=0)


def derive_gates(
    folder: Folder,
    runs: Sequence[str] = (),
    *,
    seed_study: Folder | None = None,
    metrics: Sequence[str] = (),
    min_n: int = Thinness.min_n,
    min_groups: int = Thinness.min_groups,
    cluster_by: str | None = None,
    write: bool = False,
    allow_lower: bool = False,
) -> Derivation:
    """A floor for each of `metrics`; by default for each gate, or else for the headline metric.

    Each is the lowest that `runs` and those of `seed_study` support. With neither, the run is `latest`.
    """
    names = [runs] if isinstance(runs, str) else list(runs)
    names += seed_runs(folder, seed_study) if seed_study else []
    workspace = Workspace.open(folder)
    gates, wiring = workspace.plan.evaluation.gates, workspace.compiled.wiring
    declared = wiring.metrics()
    wanted = {name: metric_of(name, gates.get(name)) for name in metrics or gates or [wiring.headline]}
    _check_names(workspace, wanted)
    evidence = [
        _Evidence(report, stored_outcomes(workspace, report, set(wanted.values()), cluster_by), cluster_by)
        for report in _reports(workspace, names or [LATEST])
    ]
    thinness = Thinness(min_n, min_groups)
    results = {
        name: derive_floor(name, declared[metric], [it.source(name, metric) for it in evidence], thinness)
        for name, metric in wanted.items()
    }
    floors = {name: floor for name, floor in results.items() if isinstance(floor, Floor)}
    kept = {name: why for name, it in floors.items() if not allow_lower and (why := _loosens(workspace, it))}
    due = [floor for name, floor in floors.items() if name not in kept] if write else []
    return Derivation(
        floors=floors,
        refused={name: reason for name, reason in results.items() if isinstance(reason, str)},
        kept=kept,
        benchmark=workspace.corpus.benchmark_version,
        written=bool(due),
        diff=_write(workspace, due) if due else "",
    )


@dataclass(frozen=True)
class _Evidence:
    report: Report
    outcomes: Outcomes
    cluster_by: str | None

    def source(self, gate: str, metric: str) -> Source:
        part = None
        if selector := slice_of(gate):
            part = selector, self.outcomes.slice_rows(selector[0]).get(selector[1], np.empty(0, np.intp))
        measured = measurement(self.outcomes, _METHOD, part, only=[metric], cluster_by=self.cluster_by)
        assert self.report.subject is not None
        return Source(self.report.subject, measured, self.cluster_by or self.outcomes.group_field)


def _check_names(workspace: Workspace, wanted: dict[str, str]) -> None:
    declared = workspace.compiled.wiring.metrics()
    fields = [piece.field for piece in workspace.plan.evaluation.slices]
    for name, metric in wanted.items():
        if metric not in declared:
            raise refuse(f"this model has no metric '{metric}'", fix=suggest(metric, declared))
        if (selector := slice_of(name)) and selector[0] not in fields:
            raise refuse(f"'{selector[0]}' is not among evaluation.slices", fix=suggest(selector[0], fields))


def _reports(workspace: Workspace, names: Sequence[str]) -> list[Report]:
    reports, problems = [], []
    runs = {run.run_id: run for run in map(workspace.runs.finished, names)}
    check_no_survivors(workspace.output, runs)
    for run in runs.values():
        report, objections = current_evidence(workspace, run)
        if run.tier == "smoke":
            objections = [f"run {run.run_id} is a smoke run"]
        problems += [
            Problem(f"floors come from release evidence, but {objection}") for objection in objections
        ]
        reports += [report] if report else []
    if problems:
        raise Refusal(*problems)
    return reports


def _loosens(workspace: Workspace, floor: Floor) -> str | None:
    gate = workspace.plan.evaluation.gates.get(floor.gate)
    limit = gate.limits.get(floor.bound) if gate else None
    if limit is None or within(floor.limit, floor.bound, limit):
        return None
    return f"{floor.limit:g} would loosen it from {limit:g}, which takes --allow-lower"


def _write(workspace: Workspace, floors: Sequence[Floor]) -> str:
    edits = [Edit(("evaluation", "gates", it.gate, it.bound), it.limit, note_of(it)) for it in floors]
    with workspace.output.locked():
        changes = rewrite(workspace, [*edits, Edit(("evaluation", "gates_benchmark"), floors[0].benchmark)])
        written_floors(workspace.output).append(*floors)
    return changes
