"""Trace files of any format, streamed into a catalog of metadata."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from maatml.cells import as_text
from maatml.cohorts.behaviour import Excluded, Malformed, Toolbox
from maatml.cohorts.chats import CHAT, read_chat, within_domain
from maatml.cohorts.entries import Data, decoded, entries, items, trace_files
from maatml.cohorts.index import INDEX_ROW, TASKS_FILE, IndexRow, read_indexed
from maatml.cohorts.span_trees import in_order, read_trace, root_of
from maatml.cohorts.spans import Span, nested_spans, read_span
from maatml.errors import refuse
from maatml.plan.cohort import CohortSettings
from maatml.progress import track
from maatml.records.cohorts import Execution, Place, ToolClass

_FORMATS = "messages, traj, simulations, spans, resourceSpans, batches, a trace id, or execution_group"
_SPAN_KEYS = frozenset({"traceId", "trace_id", "context"})
_EXPORT_KEYS = frozenset({"spans", "resourceSpans", "batches", "trace"})


@dataclass
class Catalog:
    executions: dict[str, Execution] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    excluded: Counter[str] = field(default_factory=Counter)
    formats: Counter[str] = field(default_factory=Counter)
    tools: dict[str, ToolClass] = field(default_factory=dict)
    spans: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    files: list[Path] = field(default_factory=list)


class _Simulations(Struct):
    simulations: list[Raw]
    info: Raw = Raw()


_KEYS = msgspec.json.Decoder(dict[str, Raw])
_SIMULATIONS = msgspec.json.Decoder(_Simulations)


def read_catalog(paths: Iterable[Path], settings: CohortSettings, skip_malformed: bool = False) -> Catalog:
    reader = _Reader(settings, skip_malformed)
    files = reader.catalog.files = trace_files(paths)
    with track("Reading traces", sum(file.stat().st_size for file in files)) as advance, _collector_paused():
        for file in files:
            for place, data in entries(file):
                reader.read(place, data)
                advance(len(data))
    return reader.finish()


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
        self.expects_chat = True

    def read(self, place: Place, data: Data, info: Raw | None = None) -> None:
        try:
            # Entries come in runs of one format, so a chat is decoded once and others are asked their keys.
            chat = decoded(CHAT, data) if self.expects_chat else None
            if chat is None or (chat.messages is None and chat.traj is None):
                self._read_other(place, data, info)
                return
            kind, run = read_chat(chat, data, self.toolbox, self.allow_payload)
            self._add(place, kind, within_domain(run, info) if info else run)
        except (Excluded, Malformed) as fault:
            self._exclude(place, fault)

    def _read_other(self, place: Place, data: Data, info: Raw | None) -> None:
        keys = decoded(_KEYS, data)
        was_tried, self.expects_chat = self.expects_chat, False
        if "messages" in keys or "traj" in keys:
            if was_tried:
                raise Excluded("no_model_call")
            self.expects_chat = True
            self.read(place, data, info)
        elif "simulations" in keys:
            results = decoded(_SIMULATIONS, data)
            for inner, simulation in items(place, "/simulations", results.simulations):
                self.read(inner, simulation, results.info)
        elif "execution_group" in keys:
            row = decoded(INDEX_ROW, data)
            if row.is_execution:
                self.indexed.append((place, row))
            else:
                self.tasks[as_text(row.execution_group)] = row
        elif keys.keys() & (_EXPORT_KEYS | _SPAN_KEYS):
            is_export = not _EXPORT_KEYS.isdisjoint(keys)
            for inner, wire in nested_spans(place, data) if is_export else [(place, data)]:
                trace, span = read_span(inner, wire)
                self.catalog.spans[trace].append(span)
        else:
            raise Malformed(f"it is in no known format, having none of {_FORMATS}")

    def finish(self) -> Catalog:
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
        for trace, found in self.catalog.spans.items():
            spans = self.catalog.spans[trace] = in_order(found)
            place = root_of(spans).place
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
