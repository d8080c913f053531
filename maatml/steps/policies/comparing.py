"""`compare`: a candidate against its baseline, paired row by row."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from maatml.data.tables import read_batches
from maatml.errors import refuse, suggest
from maatml.measure.alignment import aligned
from maatml.measure.measuring import measure
from maatml.measure.outcomes import Outcomes
from maatml.plan.overrides import parse_override
from maatml.plan.policy_files import QUALITY_GATE
from maatml.plan.table_compiler import Draft
from maatml.records.reports import Readiness, Report
from maatml.steps.cohorts.files import evidence_of
from maatml.steps.policies.outputs import Location, answering, read_intact
from maatml.steps.policies.receipts import keep_receipt, outcomes_beside
from maatml.steps.policies.scoring import measure_table, table_options

_REPORT = re.compile(rb'"schema_version"\s*:\s*"report/v')
_JUDGE_IT = "Write the comparison with --out, and judge it with `maatml gate`."
_NOT_FOR_COMPARE = {QUALITY_GATE: _JUDGE_IT, "policy": _JUDGE_IT, "report": "Name the file with --out."}


def compare(
    candidate: Location,
    baseline: Location,
    *,
    metric: str | None = None,
    task: str | None = None,
    group_by: str | None = None,
    out: Location | None = None,
    overrides: Sequence[str] = (),
) -> Report:
    """The candidate's Report, with `baseline` holding the other's results and the paired differences."""
    with answering([out], [candidate, baseline]):
        files = evidence_of(Path(candidate)), evidence_of(Path(baseline))
        _check_options(files, task, overrides)
        # Groups describe the rows, so one side may know them for both.
        grouped = [file for file in files if group_by and _may_hold(file, group_by)] or files
        (ours, left), (theirs, right) = (
            _read(file, task, group_by if file in grouped else None, overrides) for file in files
        )
        pair = aligned(*_grouped((left, right), group_by))
        shared = [name for name in ours.metrics if name in theirs.metrics]
        if metric and metric not in shared:
            raise refuse(f"the two do not both have the metric '{metric}'", fix=suggest(metric, shared))
        caveats = (*ours.caveats, *(f"of the baseline, {caveat}" for caveat in theirs.caveats))
        report = measure(
            pair.candidate,
            ours.method,
            name=_name(ours),
            source=ours.source,
            extras=ours.extras.model_copy(update={"exploratory": caveats}),
            privacy=ours.privacy,
            cohort=_readiness(ours, theirs),
        )
        source = theirs.checksum if _is_report(files[1]) or not theirs.source else theirs.source.sha256
        against = pair.baseline_of(report, _name(theirs), metric).model_copy(update={"source": source})
        report = report.model_copy(update={"baseline": against})
        return keep_receipt(report, pair.candidate, Path(out) if out else None)


def _check_options(files: Sequence[Path], task: str | None, overrides: Sequence[str]) -> None:
    """An ignored policy would look like a pass."""
    for override in map(parse_override, overrides):
        if fix := _NOT_FOR_COMPARE.get(override.key[0]):
            raise refuse(f"compare takes no '{override.key[0]}'", fix=fix)
    if (task or overrides) and all(map(_is_report, files)):
        raise refuse("--task and overrides say how to read a table, and these are Reports")


def _may_hold(file: Path, column: str) -> bool:
    return _is_report(file) or column in next(read_batches(file, optional=[column])).columns


def _is_report(file: Path) -> bool:
    """A table may be JSON too, but a Report names its format."""
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.peek().lstrip().startswith(b"{") and bool(_REPORT.search(stream.read(1 << 24)))


def _read(
    file: Path, task: str | None, group_by: str | None, overrides: Sequence[str]
) -> tuple[Report, Outcomes]:
    if _is_report(file):
        report = read_intact(file)
        outcomes = outcomes_beside(report, file)
    else:
        evaluation, path = Draft.of_options(table_options(file, task, group_by), overrides).compile()
        report, outcomes = measure_table(evaluation, path, overrides)
    if report.source and not report.source.has_ids:
        fix = "Give the table a column sample_id, or name another with input.sample_id_column=NAME."
        raise refuse("its rows have no ids to pair them by", file=file, fix=fix)
    return report, outcomes


def _grouped(sides: Sequence[Outcomes], field: str | None) -> list[Outcomes]:
    if field is None:
        return list(sides)
    if not any(field in side.columns for side in sides):
        fix = f"A Report keeps those that it was grouped or sliced by. {suggest(field, sides[0].columns)}"
        raise refuse(f"neither side has the field '{field}'", fix=fix)
    return [replace(side, group_field=field if field in side.columns else None) for side in sides]


def _name(report: Report) -> str:
    return f"{report.name} {report.subject.run_id}" if report.subject else report.name


def _readiness(*reports: Report) -> Readiness | None:
    """A comparison is no readier than either side."""
    if reports[0].cohort is None:
        return None
    cohorts = [report.cohort for report in reports if report.cohort]
    blocking = dict.fromkeys(code for cohort in cohorts for code in cohort.blocking)
    return Readiness(ready=all(cohort.ready for cohort in cohorts), blocking=tuple(blocking))
