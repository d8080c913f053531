"""What each span says of its run, packed small, since a trace is whole only when the last file is read."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

import msgspec
from msgspec import Struct

from maatml.cohorts.behaviour import Excluded, Identifier, Malformed
from maatml.cohorts.span_wire import Status, Value, Wire, metadata, nested_spans
from maatml.records.cohorts import Place

OTHER, AGENT, MODEL, TOOL = range(4)
"""A span's part in its run. OTHER is no agent's at all, such as a database query."""

_KINDS: dict[Identifier, int] = {"TOOL": TOOL, "LLM": MODEL, "AGENT": AGENT, "CHAIN": AGENT}
_OPERATIONS: dict[Identifier, int] = {"execute_tool": TOOL}
_OPERATIONS |= dict.fromkeys(("chat", "text_completion", "generate_content"), MODEL)
_ERRORS = frozenset({2, "2", "ERROR", "Error", "error", "STATUS_CODE_ERROR", "StatusCode.ERROR"})
_UNNAMED = (None,) * 5


class Span(Struct, array_like=True, gc=False):
    start: int
    id: str
    parent: str
    failed: bool
    part: int
    is_openinference: bool
    subject: Value
    """A tool's name, or the id of a model's response."""
    names: tuple[Value, ...]
    """Its eval row, then each name of its task, best first. Empty if it has none."""
    evaluations: tuple[tuple[Value, Value, Value], ...]
    """The name, score and label of each."""
    holder: int
    """Which file, and which list in it."""
    line: int | None
    index: int | None


_PACK = msgspec.msgpack.Encoder().encode
_UNPACK = msgspec.msgpack.Decoder(list[Span]).decode
_ARRAY_32 = b"\xdd"
_IN_TIME = attrgetter("start", "id")


class Traces:
    """The spans of every trace, as MessagePack: a fifth of the memory that objects would take."""

    def __init__(self) -> None:
        self._packed: dict[str, bytearray] = defaultdict(bytearray)
        self._counts: dict[str, int] = defaultdict(int)
        self._numbers: dict[tuple[Path, str], int] = {}
        self._holders: list[tuple[Path, str]] = []

    def each(self, keep: bool) -> Iterator[tuple[str, list[Span]]]:
        """Latest first, so that the memory of those not kept can go back to the system."""
        for trace in list(reversed(self._packed)):
            yield trace, self.spans(trace)
            if not keep:
                del self._packed[trace], self._counts[trace]

    def __contains__(self, trace: str) -> bool:
        return trace in self._packed

    def add_export(self, place: Place, export: Wire) -> None:
        if not (lists := list(nested_spans(export, place.pointer))):
            raise Excluded("no_agent_span")
        for pointer, spans in lists:
            holder = self._holder(place.file, pointer)
            for index, wire in enumerate(spans):
                self._add(wire, holder, place.line, index)

    def add_span(self, place: Place, wire: Wire) -> None:
        self._add(wire, self._holder(place.file, place.pointer), place.line, None)

    def spans(self, trace: str) -> list[Span]:
        """By start time, each span once, however many exports it was in."""
        found = _UNPACK(_ARRAY_32 + self._counts[trace].to_bytes(4) + self._packed[trace])
        return sorted({span.id: span for span in found}.values(), key=_IN_TIME)

    def place(self, span: Span) -> Place:
        file, pointer = self._holders[span.holder]
        return Place(file, span.line, pointer if span.index is None else f"{pointer}{span.index}")

    def _holder(self, file: Path, pointer: str) -> int:
        if (number := self._numbers.setdefault((file, pointer), len(self._holders))) == len(self._holders):
            self._holders.append((file, pointer))
        return number

    def _add(self, wire: Wire, holder: int, line: int | None, index: int | None) -> None:
        context, said = wire.context or wire, metadata(wire.attributes)
        trace, own = wire.otlp_trace or context.trace_id, wire.otlp_span or context.span_id
        if trace in (None, "") or own in (None, ""):
            raise Malformed("a span has no trace id, or no id of its own")
        kind = said.kind or (wire.span_kind in _KINDS and wire.span_kind)
        part = _OPERATIONS.get(said.operation) or _KINDS.get(kind, AGENT if kind or said.operation else OTHER)
        subject = said.response
        if part == TOOL:
            subject = said.tool or said.inference_tool or (wire.name or "").removeprefix("execute_tool ")
        status = wire.status
        code = (
            status.code or status.status_code if isinstance(status, Status) else status
        ) or wire.status_code
        names = said.eval_row_id, said.task_id, said.task, said.conversation, said.session
        is_judged = wire.events or wire.span_events or said.label is not None or said.score is not None
        start, parent = wire.otlp_start or wire.start_time or 0, wire.otlp_parent or wire.parent_span_id
        span = (
            start if type(start) is int else _nanoseconds(start),
            str(own),
            str(parent or wire.parent_id or ""),
            code in _ERRORS or bool(said.error_type),
            part,
            bool(kind),
            subject,
            () if names == _UNNAMED else names,
            _evaluations(wire) if is_judged else (),
            holder,
            line,
            index,
        )
        try:
            packed = _PACK(span)
        except OverflowError:
            raise Malformed("a span holds a number that is too large") from None
        trace = str(trace)
        self._packed[trace] += packed
        self._counts[trace] += 1


def _evaluations(wire: Wire) -> list[tuple[Value, Value, Value]]:
    notes = map(metadata, (wire.attributes, *(it.attributes for it in wire.events or wire.span_events or ())))
    found = ((it.evaluation, it.score, it.label) for it in notes)
    return [evaluation for evaluation in found if evaluation[1:] != (None, None)]


def _nanoseconds(time: str | float) -> int:
    try:
        if isinstance(time, str):
            if time.isdigit():
                return int(time)
            moment = datetime.fromisoformat(time)
            time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return int(time * 1e9 if time < 1e12 else time)
    except (ValueError, OverflowError):
        raise Malformed("a span's start time is neither a number nor an ISO date") from None
