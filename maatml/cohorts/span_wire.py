"""OpenTelemetry and OpenInference spans as exporters write them: OTLP JSON, a Tempo export or a flat list."""

from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import astuple

from maatml.cohorts.behaviour import Identifier, Malformed

Value = Identifier | bool


class Attributes(Struct, gc=False):
    """The metadata among a span's attributes. No other is kept."""

    operation: Identifier = field(default=None, name="gen_ai.operation.name")
    kind: Identifier = field(default=None, name="openinference.span.kind")
    error_type: Value = field(default=None, name="error.type")
    tool: Identifier = field(default=None, name="gen_ai.tool.name")
    inference_tool: Identifier = field(default=None, name="tool.name")
    response: Identifier = field(default=None, name="gen_ai.response.id")
    eval_row_id: Identifier = None
    task_id: Identifier = None
    task: Identifier = field(default=None, name="task.id")
    conversation: Identifier = field(default=None, name="gen_ai.conversation.id")
    session: Identifier = field(default=None, name="session.id")
    evaluation: Identifier = field(default=None, name="gen_ai.evaluation.name")
    score: Value = field(default=None, name="gen_ai.evaluation.score.value")
    label: Value = field(default=None, name="gen_ai.evaluation.score.label")


class _Wrapped(Struct, gc=False):
    """OTLP wraps each value in the name of its type."""

    text: Value = field(default=None, name="stringValue")
    integer: Value = field(default=None, name="intValue")
    real: Value = field(default=None, name="doubleValue")
    truth: Value = field(default=None, name="boolValue")
    string_value: Value = None
    int_value: Value = None
    double_value: Value = None
    bool_value: Value = None


class _Pair(Struct, gc=False):
    key: str
    value: _Wrapped | Value | list[Raw] = None


class _Event(Struct, gc=False):
    attributes: list[_Pair] | Attributes | None = None


class Status(Struct, gc=False):
    code: int | str | None = None
    status_code: int | str | None = None


class _Context(Struct, gc=False):
    trace_id: Identifier = None
    span_id: Identifier = None


class Wire(_Context, gc=False):
    """A span, or an export of spans, with each field under each name that exporters give it."""

    otlp_trace: Identifier = field(default=None, name="traceId")
    otlp_span: Identifier = field(default=None, name="spanId")
    otlp_parent: Identifier = field(default=None, name="parentSpanId")
    otlp_start: Identifier = field(default=None, name="startTimeUnixNano")
    context: _Context | None = None
    parent_span_id: Identifier = None
    parent_id: Identifier = None
    start_time: Identifier = None
    span_kind: Identifier = None
    name: str | None = None
    status: Status | str | None = None
    status_code: int | str | None = None
    attributes: list[_Pair] | Attributes | None = None
    events: list[_Event] | None = None
    span_events: list[_Event] | None = None

    trace: "Wire | None" = None
    resources: "list[Wire] | None" = field(default=None, name="resourceSpans")
    batches: "list[Wire] | None" = None
    scopes: "list[Wire] | None" = field(default=None, name="scopeSpans")
    libraries: "list[Wire] | None" = field(default=None, name="instrumentationLibrarySpans")
    spans: "list[Wire] | None" = None

    # A chat may name its trace too, and is no span for that.
    messages: Raw = Raw()
    traj: Raw = Raw()


WIRE = msgspec.json.Decoder(Wire)
_FIELDS = {it.encode_name: it.name for it in msgspec.structs.fields(Attributes)}
_NONE = Attributes()
_MAX_STEPS = 32


def nested_spans(export: Wire, pointer: str) -> Iterator[tuple[str, list[Wire]]]:
    """Each list of spans in an export, at whatever depth its format keeps them, with its JSON pointer."""
    if pointer.count("/") > _MAX_STEPS:
        raise Malformed("it is nested too deeply")
    if export.spans:
        yield f"{pointer}/spans/", export.spans
    if export.trace:
        yield from nested_spans(export.trace, f"{pointer}/trace")
    for key, parts in (
        ("resourceSpans", export.resources),
        ("batches", export.batches),
        ("scopeSpans", export.scopes),
        ("instrumentationLibrarySpans", export.libraries),
    ):
        for index, part in enumerate(parts or ()):
            yield from nested_spans(part, f"{pointer}/{key}/{index}")


def metadata(attributes: list[_Pair] | Attributes | None) -> Attributes:
    if not isinstance(attributes, list):
        return attributes or _NONE
    found = Attributes()
    for pair in attributes:
        if pair.key in _FIELDS:
            value = pair.value
            if isinstance(value, _Wrapped):
                value = value.text or next((it for it in astuple(value) if it is not None), None)
            setattr(found, _FIELDS[pair.key], None if isinstance(value, list) else value)
    return found
