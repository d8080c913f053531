"""OpenTelemetry and OpenInference spans, as OTLP JSON, a Tempo export or a flat list."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from maatml.cells import as_text
from maatml.cohorts.behaviour import Identifier, Malformed
from maatml.cohorts.entries import Data, decoded, items
from maatml.records.cohorts import Place

OPERATION, KIND, ERROR_TYPE = "gen_ai.operation.name", "openinference.span.kind", "error.type"
TOOL_NAMES = ("gen_ai.tool.name", "tool.name")
TASK_NAMES = ("task_id", "task.id", "gen_ai.conversation.id", "session.id")
EVAL_ROW, RESPONSE_ID = "eval_row_id", "gen_ai.response.id"
EVALUATION = tuple(f"gen_ai.evaluation.{part}" for part in ("name", "score.value", "score.label"))

# No other attribute is ever decoded.
_METADATA = frozenset(
    {OPERATION, KIND, ERROR_TYPE, EVAL_ROW, RESPONSE_ID, *TOOL_NAMES, *TASK_NAMES, *EVALUATION}
)


class _Pair(Struct, gc=False):
    key: str
    value: Raw = Raw(b"null")


_Attributes = list[_Pair] | dict[str, Raw] | None


class _Event(Struct):
    attributes: _Attributes = None


class _Status(Struct):
    code: int | str | None = None
    status_code: int | str | None = None


class _Context(Struct):
    trace_id: Identifier = None
    span_id: Identifier = None


class _Wire(_Context):
    """Each field under each name that exporters give it."""

    otlp_trace: Identifier = msgspec.field(default=None, name="traceId")
    otlp_span: Identifier = msgspec.field(default=None, name="spanId")
    otlp_parent: Identifier = msgspec.field(default=None, name="parentSpanId")
    otlp_start: Identifier = msgspec.field(default=None, name="startTimeUnixNano")
    context: _Context | None = None
    parent_span_id: Identifier = None
    parent_id: Identifier = None
    start_time: Identifier = None
    span_kind: Identifier = None
    name: str | None = None
    status: _Status | str | None = None
    status_code: int | str | None = None
    attributes: _Attributes = None
    events: list[_Event] | None = None
    span_events: list[_Event] | None = None


class Span(NamedTuple):
    start: int
    id: str
    parent: str | None
    failed: bool
    attributes: Mapping[str, str]
    evaluations: tuple[tuple[str | None, ...], ...]
    place: Place


_WIRE = msgspec.json.Decoder(_Wire)
_VALUE = msgspec.json.Decoder()
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_LIST = msgspec.json.Decoder(list[Raw] | None)
_NESTS = ("trace", "resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans", "spans")


def nested_spans(place: Place, data: Data) -> Iterator[tuple[Place, Data]]:
    """The spans inside an export, at whatever depth its format keeps them."""
    fields = decoded(_FIELDS, data)
    for key in filter(fields.__contains__, _NESTS):
        if key == "trace":
            yield from nested_spans(place._replace(pointer=f"{place.pointer}/trace"), fields[key])
            continue
        values = decoded(_LIST, fields[key])
        for inner, value in items(place, f"/{key}", values or ()):
            yield from [(inner, value)] if key == "spans" else nested_spans(inner, value)


def read_span(place: Place, data: Data) -> tuple[str, Span]:
    """The id of the span's trace, and what the span says of it."""
    wire = decoded(_WIRE, data)
    context = wire.context or wire
    trace, own = as_text(wire.otlp_trace or context.trace_id), as_text(wire.otlp_span or context.span_id)
    if not (trace and own):
        raise Malformed("a span has no trace id, or no id of its own")
    attributes = _metadata(wire.attributes)
    if wire.span_kind in ("TOOL", "LLM", "AGENT", "CHAIN"):
        attributes = {KIND: str(wire.span_kind), **attributes}
    if is_tool_call(attributes) and attributes.keys().isdisjoint(TOOL_NAMES):
        attributes = {TOOL_NAMES[0]: (wire.name or "").removeprefix("execute_tool "), **attributes}
    status = wire.status.code or wire.status.status_code if isinstance(wire.status, _Status) else wire.status
    failed = str(status or wire.status_code).upper().endswith(("2", "ERROR")) or ERROR_TYPE in attributes
    notes = [attributes, *(_metadata(it.attributes) for it in wire.events or wire.span_events or ())]
    evaluations = tuple(
        tuple(map(it.get, EVALUATION)) for it in notes if not it.keys().isdisjoint(EVALUATION)
    )
    parent = as_text(wire.otlp_parent or wire.parent_span_id or wire.parent_id)
    start = _nanoseconds(wire.otlp_start or wire.start_time or 0)
    return trace, Span(start, own, parent, failed, attributes, evaluations, place)


def _metadata(attributes: _Attributes) -> Mapping[str, str]:
    pairs = (
        attributes.items()
        if isinstance(attributes, dict)
        else ((it.key, it.value) for it in attributes or ())
    )
    return _shared(tuple((key, bytes(raw)) for key, raw in pairs if key in _METADATA))


@lru_cache(maxsize=4096)
def _shared(pairs: tuple[tuple[str, bytes], ...]) -> Mapping[str, str]:
    """Most spans say the same as many others, and every span is kept until the last file is read."""
    return {key: text for key, raw in pairs if (text := as_text(plain(decoded(_VALUE, raw))))}


def is_tool_call(attributes: Mapping[str, str]) -> bool:
    return attributes.get(KIND) == "TOOL" or attributes.get(OPERATION) == "execute_tool"


def plain(value: object) -> object:
    """OTLP wraps each value in the name of its type."""
    return next(iter(value.values()), None) if isinstance(value, dict) else value


def _nanoseconds(time: str | float) -> int:
    try:
        if isinstance(time, str) and not time.isdigit():
            moment = datetime.fromisoformat(time)
            time = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return int(time * 1e9) if isinstance(time, float) and time < 1e12 else int(time)
    except (ValueError, OverflowError):
        raise Malformed("a span's start time is neither a number nor an ISO date") from None
