"""Receipts: Reports of results that were produced elsewhere."""

from pathlib import Path
from typing import Any

from maatml.errors import refuse
from maatml.measure.measuring import measure
from maatml.measure.outcomes import Outcomes
from maatml.measure.storage import load_outcomes, outcomes_path, store_outcomes
from maatml.records.reports import Method, Report

OUTCOMES = "outcomes"
"""The folder, beside a Report, that holds its Outcomes file."""


def write_receipt(outcomes: Outcomes, method: Method, out: Path | None, **report_fields: Any) -> Report:
    """Measure and seal a Report, whose fields must include its `name`. With `out`, store it there."""
    return keep_receipt(measure(outcomes, method, **report_fields), outcomes, out)


def keep_receipt(report: Report, outcomes: Outcomes, out: Path | None) -> Report:
    if out is None:
        return report
    report = report.model_copy(update={"outcomes": store_outcomes(outcomes, out.parent / OUTCOMES)})
    report.write(out)
    return report


def outcomes_beside(report: Report, file: Path) -> Outcomes:
    """A model folder keeps some Reports one or two levels below its Outcomes."""
    if report.outcomes is None:
        fix = "Use the tables, or Reports that were written with --out."
        raise refuse("this Report keeps no results for single rows", file=file, fix=fix)
    folders = [folder / OUTCOMES for folder in file.resolve().parents][:3]
    folder = next((it for it in folders if outcomes_path(it, report.outcomes).is_file()), folders[0])
    return load_outcomes(folder, report.outcomes)
