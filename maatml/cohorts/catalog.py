"""Trace files of any format, streamed into a catalog of metadata."""

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Raw

from maatml.cells import as_text
from maatml.cohorts.behaviour import Excluded, Malformed, Toolbox
from maatml.cohorts.chats import CHAT, SIMULATIONS, Simulations, read_chat, within_domain
from maatml.cohorts.entries import Data, decoded, entries, items, keys_of, trace_files
from maatml.cohorts.index import INDEX_ROW, TASKS_FILE, IndexRow, read_indexed
from maatml.cohorts.span_trees import read_trace, root_of
from maatml.cohorts.span_wire import WIRE
from maatml.cohorts.spans import Traces
from maatml.errors import refuse
from maatml.plan.cohort import CohortSettings
from maatml.progress import track
from maatml.records.cohorts import Execution, Place, ToolClass

_BYTES_PER_STEP = 1 << 20
_FORMATS = "messages, traj, simulations, spans, resourceSpans, batches, a trace id, or execution_group"
_SPAN_KEYS = frozenset({"traceId", "trace_id", "context", "spans", "resourceSpans", "batches", "trace"})
TRACE_KEYS = _SPAN_KEYS | {"messages", "traj", "simulations", "execution_group"}


@dataclass
class Catalog:
    executions: dict[str, Execution] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    excluded: Counter[str] = field(default_factory=Counter)
    formats: Counter[str] = field(default_factory=Counter)
    tools: dict[str, ToolClass] = field(default_factory=dict)
    traces: Traces = field(default_factory=Traces)
    files: list[Path] = field(default_factory=list)


def read_catalog(
    paths: Iterable[Path], settings: CohortSettings, skip_malformed: bool = False, *, keep_spans: bool = False
) -> Catalog:
    reader = _Reader(settings, skip_malformed)
    files = reader.catalog.files = trace_files(paths)
    with track("Reading traces", sum(file.stat().st_size for file in files)) as advance, _collector_paused():
        for file in files:
            unshown = 0
            for place, data in entries(file):
                reader.read(place, data)
                if (unshown := unshown + len(data)) > _BYTES_PER_STEP:
                    advance(unshown)
                    unshown = 0
            advance(unshown)
        return reader.finish(keep_spans)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A catalog has no cycles, and looking for them among its runs costs a tenth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Reader:
    def __init__(self, settings: CohortSettings, skip_malformed: bool) -> None:
        self.toolbox = Toolbox(settings)
        self.catalog = Catalog(tools=self.toolbox.classes)
        self.allow_payload, self.skip_malformed = settings.allow_payload, skip_malformed
        self.indexed: list[tuple[Place, IndexRow]] = []
        self.tasks: dict[str | None, IndexRow] = {}
        self.expected: Callable[[Place, Data], bool] = self._read_chat

    def read(self, place: Place, data: Data) -> None:
        """Entries come in runs of one format, so each is decoded once, as the last was."""
        try:
            try:
                is_read = self.expected(place, data)
            except Malformed:
                is_read = False  # It may be sound in another format. If not, the fault comes up again.
            if not is_read:
                self._read_by_keys(place, data)
        except (Excluded, Malformed) as fault:
            self._exclude(place, fault)

    def _read_chat(self, place: Place, data: Data, info: Raw | None = None) -> bool:
        chat = decoded(CHAT, data)
        if chat.messages is None and chat.traj is None:
            return False
        kind, run = read_chat(chat, data, self.toolbox, self.allow_payload)
        self._add(place, kind, within_domain(run, info) if info else run)
        return True

    def _read_spans(self, place: Place, data: Data) -> bool:
        wire = decoded(WIRE, data)
        if wire.messages or wire.traj:
            return False
        if wire.resources or wire.spans or wire.batches or wire.trace:
            self.catalog.traces.add_export(place, wire)
        elif wire.trace_id is not None or wire.otlp_trace or wire.context:
            self.catalog.traces.add_span(place, wire)
        else:
            return False
        return True

    def _read_by_keys(self, place: Place, data: Data) -> None:
        keys = keys_of(data)
        if "messages" in keys or "traj" in keys:
            self.expected = self._read_chat
            if not self._read_chat(place, data):
                raise Excluded("no_model_call")
        elif "simulations" in keys:
            self._read_simulations(place, decoded(SIMULATIONS, data))
        elif "execution_group" in keys:
            self.expected = self._read_chat
            row = decoded(INDEX_ROW, data)
            if row.is_execution:
                self.indexed.append((place, row))
            else:
                self.tasks[as_text(row.execution_group)] = row
        elif keys & _SPAN_KEYS:
            self.expected = self._read_spans
            if not self._read_spans(place, data):
                raise Excluded("no_agent_span")
        else:
            raise Malformed(f"it is in no known format, having none of {_FORMATS}")

    def _read_simulations(self, place: Place, results: Simulations) -> None:
        for inner, simulation in items(place, "/simulations", results.simulations):
            try:
                if not self._read_chat(inner, simulation, results.info):
                    raise Malformed("a simulation has no messages")
            except (Excluded, Malformed) as fault:
                self._exclude(inner, fault)

    def finish(self, keep_spans: bool) -> Catalog:
        """Spans of a trace, and rows of an index, may lie in several files, so they are joined last."""
        read = {file.resolve() for file in self.catalog.files}
        for file in sorted({place.file.with_name(TASKS_FILE) for place, _ in self.indexed}):
            if file.is_file() and file.resolve() not in read:
                for place, data in entries(file):
                    self.read(place, data)
        for place, row in self.indexed:
            try:
                task = self.tasks.get(as_text(row.execution_group))
                self._add(place, "execution-index", read_indexed(row, task, self.toolbox))
            except (Excluded, Malformed) as fault:
                self._exclude(place, fault)
        for trace, spans in self.catalog.traces.each(keep_spans):
            place = self.catalog.traces.place(root_of(spans))
            try:
                self._add(place, *read_trace(trace, spans, self.toolbox))
            except (Excluded, Malformed) as fault:
                self._exclude(place, fault)
        return self.catalog

    def _add(self, place: Place, kind: str, run: Execution) -> None:
        known = self.catalog.executions.setdefault(run.id, run)
        if known is run:
            self.catalog.places[run.id] = place
            self.catalog.formats[kind] += 1
        elif known == run:
            raise Excluded("duplicate")
        else:
            message = f"{_subject(place)} has the id '{run.id}' of another, at {self.catalog.places[run.id]}"
            fix = "Give each run its own id. A second model's traces go to `cohort score`."
            raise refuse(message, file=place.file, line=place.line, fix=fix)

    def _exclude(self, place: Place, fault: Excluded | Malformed) -> None:
        if isinstance(fault, Malformed) and not self.skip_malformed:
            fix = "Repair it, or pass --skip-malformed to count it as excluded."
            message = f"{_subject(place)} cannot be read: {fault}"
            raise refuse(message, file=place.file, line=place.line, fix=fix) from None
        self.catalog.excluded[str(fault) if isinstance(fault, Excluded) else "malformed"] += 1


def _subject(place: Place) -> str:
    return f"the trace at {place.pointer}" if place.pointer else "this trace"
