"""`audit --recompute`: work every Report's numbers out again from its stored rows, without the model."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from maatml.errors import Refusal, listing
from maatml.judge.readings import read_metric
from maatml.judge.rules import Limit, decide, rule_on
from maatml.measure.measuring import measure
from maatml.plan.evaluation import slice_of
from maatml.plan.tree import dotted, flatten
from maatml.progress import track
from maatml.records.audits import Check
from maatml.records.decisions import Decision
from maatml.records.output import Output
from maatml.records.reports import Report
from maatml.records.verdicts import recorded_verdicts
from maatml.steps.policies.receipts import outcomes_beside

_MEASURED = {
    "rows", "groups", "metrics", "counts", "intervals", "slices", "layers", "constant", "pathologies",
    "threshold", "declared",
}  # fmt: skip

# Another processor or BLAS sums in another order.
_FLOAT_NOISE = 1e-7


def recompute_reports(path: Path) -> Iterator[Check]:
    """Of one Report, or all of a model folder's: a failed Check for each that differs, or one pass."""
    is_report = path.suffix == ".json"
    root, files = (path.parent, [path]) if is_report else (path, sorted(Output(path).eval.rglob("*.json")))
    measured: dict[tuple[str | None, str], Report] = {}
    failed = False
    with track("Recomputing", len(files)) as advance:
        for file in files:
            if faults := _faults(file, measured):
                failed, name = True, file.relative_to(root).as_posix()
                detail = f"{name}: {listing(faults, 4)}"
                yield Check(name="recompute", status="fail", detail=detail, fix="Evaluate again.")
            advance(1)
    for verdict in () if is_report else recorded_verdicts(Output(path)).read():
        if verdict.edited:
            failed, detail = True, f"the ship check of {verdict.created} was edited after it was written"
            yield Check(name="recompute", status="fail", detail=detail, fix="Restore output/verdicts.jsonl.")
    if not failed:
        detail = f"each Report follows from its rows (files checked: {len(files):,})"
        yield Check(name="recompute", status="pass", detail=detail)


def _faults(file: Path, measured: dict[tuple[str | None, str], Report]) -> list[str]:
    try:
        report = Report.read(file)
        key = report.outcomes, report.method.model_dump_json()
        if key not in measured:
            measured[key] = measure(outcomes_beside(report, file), report.method, name=report.name)
    except Refusal as refusal:
        return [problem.message for problem in refusal.problems]
    fresh = measured[key]
    stored, again = (flatten(it.model_dump(mode="json", include=_MEASURED)) for it in (report, fresh))
    faults = [
        f"{dotted(name)} is {stored.get(name)}, but the rows give {again.get(name)}"
        for name in stored | again
        if not _agree(stored.get(name), again.get(name))
    ]
    if report.extras.flags != fresh.extras.flags:
        faults.append("its counts of flagged rows are not those of the rows")
    faults += _misjudged(report.gates, fresh) if report.gates else ()
    return faults + ["it was edited after it was written"] * report.edited


def _misjudged(decision: Decision, fresh: Report) -> Iterator[str]:
    """Hold the recorded verdict to the recorded limits."""
    for ruling in decision.rules:
        if ruling.origin and ruling.metric and ruling.bound and ruling.threshold is not None:
            reading = read_metric(fresh, ruling.metric, slice_of(ruling.name))
            again = rule_on(Limit(ruling.name, reading.value, ruling.bound, ruling.threshold, reading.doubt))
            if again.status != ruling.status or not _agree(again.observed, ruling.observed):
                recorded = f"the gate {ruling.name} is recorded as {ruling.status} at {ruling.observed}"
                yield f"{recorded}, but by the rows {again.reason}"
    if decide(decision.rules).status != decision.status:
        yield f"its verdict, {decision.status}, does not follow from its rules"


def _agree(stored: Any, fresh: Any) -> bool:
    if isinstance(stored, float) and isinstance(fresh, float):
        return math.isclose(stored, fresh, rel_tol=_FLOAT_NOISE, abs_tol=1e-12)
    return bool(stored == fresh)
