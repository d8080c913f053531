"""Scores for a cohort's runs: from a table, or the rewards in another model's traces."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maatml.cohorts.behaviour import Malformed, code
from maatml.cohorts.catalog import TRACE_KEYS, Catalog, read_catalog
from maatml.cohorts.entries import entries, keys_of, record_kind
from maatml.cohorts.strata import behaviours
from maatml.data.tables import read_columns
from maatml.errors import refuse
from maatml.measure.outcomes import Column, Outcomes
from maatml.plan.cohort import CohortSettings
from maatml.progress import log
from maatml.records.cohorts import Cohort, Execution, Member, Place

_ID, _SCORE, _REASON = "sample_id", "score", "reason_code"
_WANTED = f"Give a table with the columns {_ID} and {_SCORE}, or traces that hold rewards."
_SLICES = ("mode", "recovery", "turns")
_NAMES: tuple[Callable[[Execution], str], ...] = (
    lambda run: run.id,
    lambda run: run.eval_row,
    lambda run: run.captures[0] if len(run.captures) == 1 else run.id,
)


class Mark(NamedTuple):
    score: float
    reasons: tuple[str, ...]
    place: Place
    """Where the scorer's own words are."""


Marks = Mapping[str, Mark]


def read_marks(file: Path, skip_malformed: bool = False) -> Marks:
    if record_kind(file) == "cohort":
        return _from_cohort(file)
    if _is_table(file):
        return _from_table(file)
    if not (marks := marks_of(read_catalog([file], CohortSettings(), skip_malformed))):
        raise refuse("it holds no score", file=file, fix=_WANTED)
    return marks


def marks_of(catalog: Catalog) -> Marks:
    runs = catalog.executions.values()
    return {it.id: Mark(it.score, it.reasons, catalog.places[it.id]) for it in runs if it.score is not None}


def matched(runs: Sequence[Execution], marks: Marks) -> Marks:
    """The runs' marks by run id. One kind of id serves for all: a run's may be another's eval row."""
    readings = [
        {run.id: marks[name] for run in runs if (name := name_of(run)) in marks} for name_of in _NAMES
    ]
    best = max(readings, key=len)
    if any(len(it) == len(best) and it != best for it in readings):
        log.warning("The scores fit the runs by more than one kind of id. A run's own id is taken first.")
    return best


def marked(member: Member, mark: Mark | None) -> Member:
    return replace(member, score=mark.score if mark else None, reasons=mark.reasons if mark else ())


def outcomes_of(members: Sequence[Member]) -> Outcomes | None:
    """None unless every weighted run has a score: those that lack one are seldom a fair sample."""
    if not members or any(member.weight and member.score is None for member in members):
        return None
    scored = [member for member in members if member.score is not None]
    values = [dict(behaviours(member)) for member in scored]
    columns = {axis: Column.of(it[axis] for it in values) for axis in _SLICES}
    columns["split"] = Column.of(member.split for member in scored)
    return Outcomes(
        "score",
        [member.id for member in scored],
        prediction=np.array([member.score for member in scored], dtype=np.float64),
        weights=np.array([member.weight for member in scored]),
        columns=columns | {"task": Column(Column.of(member.task for member in scored).codes)},
        group_field="task",
        slices=dict.fromkeys(columns, ()),
    )


def _is_table(file: Path) -> bool:
    if file.is_dir():
        return False
    suffix = file.suffix.lower()
    if suffix not in (".json", ".jsonl", ".ndjson") or not file.is_file():
        return True
    try:
        first = next((keys_of(data) for _, data in entries(file)), set[str]())
    except Malformed:
        return suffix != ".json"
    keys = {key.strip().lower() for key in first}
    has_scores = not keys.isdisjoint({_ID, _SCORE})
    if suffix == ".json" and keys and not has_scores and TRACE_KEYS.isdisjoint(first):
        raise refuse("it holds neither scores nor traces", file=file, fix=_WANTED)
    return has_scores and keys.isdisjoint({"messages", "traj"})


def _from_cohort(file: Path) -> Marks:
    return {
        run.id: Mark(run.score, run.reasons, Place(file, pointer=f"/selection/{index}"))
        for index, run in enumerate(Cohort.read(file).selection)
        if run.score is not None
    }


def _from_table(file: Path) -> Marks:
    table = read_columns(file, [_ID], [_SCORE], optional=[_SCORE, _REASON])
    if _SCORE not in table:
        read_columns(file, [_ID], [_SCORE])  # Refuses, naming the columns that it has.
    reasons = table[_REASON] if _REASON in table else [None] * len(table)
    marks, lines = {}, dict[str, int]()
    for name, score, reason, line in zip(
        table[_ID], table[_SCORE].tolist(), reasons, table.lines.tolist(), strict=True
    ):
        if lines.setdefault(name, line) != line:
            raise refuse(
                f"'{name}' is scored here and on line {lines[name]}", file=file, line=line, fix="Keep one."
            )
        if not np.isnan(score):
            marks[name] = Mark(score, (code(reason),) if reason else (), Place(file, line))
    return marks
