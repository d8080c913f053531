"""An `execution-index.jsonl`, joined to the `tasks.jsonl` beside it."""

import msgspec
from msgspec import Struct

from maatml.cells import as_text
from maatml.cohorts.behaviour import Excluded, Identifier, Malformed, Toolbox, code, identifiers
from maatml.records.cohorts import CohortSplit, Execution

TASKS_FILE = "tasks.jsonl"

_WITHDRAWN = {"deleted", "duplicate", "excluded", "expired", "invalid", "missing", "stale", "superseded"}
_SPLITS: dict[str, CohortSplit] = {
    **dict.fromkeys(("train", "construction"), "train"),
    **dict.fromkeys(("dev", "val", "validation", "fit"), "dev"),
    **dict.fromkeys(("holdout", "heldout", "held-out", "held_out", "test"), "holdout"),
}


class IndexRow(Struct, gc=False):
    """A row of either file."""

    execution_group: Identifier = None
    task_id: Identifier = None
    lineage_status: str | None = None
    source_status: str | None = None
    capture_count: int | None = None
    capture_ids: list[Identifier] | None = None
    tool_surface: list[str] | None = None
    machine_confidence: Identifier = None
    split: str | None = None

    @property
    def is_execution(self) -> bool:
        return (self.lineage_status, self.source_status, self.capture_count) != (None, None, None)


INDEX_ROW = msgspec.json.Decoder(IndexRow)


def read_indexed(row: IndexRow, task: IndexRow | None, toolbox: Toolbox) -> Execution:
    if (status := (row.source_status or "").lower()) in _WITHDRAWN:
        raise Excluded(f"source_{status}")
    if not (name := as_text(row.execution_group)):
        raise Excluded("no_id")
    task = task or row
    if task.split and task.split.lower() not in _SPLITS:
        raise Malformed(f"its task's split is none of {', '.join(_SPLITS)}")
    tools, mode = toolbox.use(task.tool_surface or ())
    task_id = as_text(row.task_id) or as_text(task.task_id) or name
    return Execution(
        id=name,
        task=task_id,
        eval_row=task_id,
        captures=identifiers(*row.capture_ids or task.capture_ids or ()),
        outcome=code(row.lineage_status or "unknown"),
        mode="unknown" if task.tool_surface is None else mode,
        tools=tools,
        recovery="unknown",
        turns=row.capture_count or 0,
        confidence=_confidence(task.machine_confidence),
        split=_SPLITS[task.split.lower()] if task.split else None,
    )


def _confidence(value: Identifier) -> str | None:
    if isinstance(value, int | float):
        return "high" if value >= 0.8 else "medium" if value >= 0.5 else "low"
    return code(value) if value else None
