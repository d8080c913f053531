"""From the spans of one trace to the run that they record."""

from collections.abc import Iterable

from maatml.cells import as_number
from maatml.cohorts.behaviour import Excluded, Malformed, Toolbox, code, recovery_of
from maatml.cohorts.spans import (
    EVAL_ROW,
    KIND,
    OPERATION,
    RESPONSE_ID,
    TASK_NAMES,
    TOOL_NAMES,
    Span,
    is_tool_call,
)
from maatml.records.cohorts import Execution

_MODEL_CALLS = ("chat", "text_completion", "generate_content")


def in_order(spans: Iterable[Span]) -> list[Span]:
    """By start time, each span once, however many exports it was in."""
    return sorted({span.id: span for span in spans}.values(), key=lambda span: (span.start, span.id))


def root_of(spans: list[Span]) -> Span:
    """The span with no parent or, where the caller's were not exported, the first that lacks its own."""
    known = {span.id for span in spans}
    return min(spans, key=lambda span: (span.parent is not None, span.parent in known))


def _is_model_call(span: Span) -> bool:
    return span.attributes.get(KIND) == "LLM" or span.attributes.get(OPERATION) in _MODEL_CALLS


def read_trace(trace: str, spans: list[Span], toolbox: Toolbox) -> tuple[str, Execution]:
    """The name of the run's format, and the run."""
    is_openinference = _first(spans, [KIND]) is not None
    if not (is_openinference or _first(spans, [OPERATION])):
        raise Excluded("no_agent_span")
    used = [span for span in spans if is_tool_call(span.attributes)]
    calls = [_first([span], TOOL_NAMES) or "" for span in used]
    tools, mode = toolbox.use(calls)
    # A framework and the client beneath it may each record the same call, one inside the other.
    model_calls = {span.id: span for span in spans if _is_model_call(span)}
    turns = [span for span in model_calls.values() if span.parent not in model_calls]
    run = Execution(
        id=trace,
        task=_first(spans, TASK_NAMES) or trace,
        eval_row=_first(spans, [EVAL_ROW]) or trace,
        captures=tuple(span.attributes.get(RESPONSE_ID, span.id) for span in turns),
        outcome="error" if root_of(spans).failed else "ok",
        mode=mode,
        tools=tools,
        recovery=recovery_of(calls, [span.failed for span in used]),
        turns=len(turns),
    )
    _evaluate(run, spans)
    return "openinference" if is_openinference else "opentelemetry", run


def _evaluate(run: Execution, spans: list[Span]) -> None:
    latest = {name or "evaluation": rest for span in spans for name, *rest in span.evaluations}
    try:
        scores = {name: as_number(value) for name, (value, _) in latest.items()}
    except ValueError as error:
        raise Malformed(f"gen_ai.evaluation.score.value is {error}") from None
    run.reasons = tuple(
        f"{code(name)}={code(label or str(scores[name]))}" for name, (_, label) in sorted(latest.items())
    )
    # Among several evaluations, none can be taken for the score.
    if len(latest) == 1:
        [(name, (_, label))] = latest.items()
        run.score = scores[name]
        if label and run.outcome == "ok":
            run.outcome = code(label)


def _first(spans: list[Span], keys: Iterable[str]) -> str | None:
    return next((span.attributes[key] for key in keys for span in spans if key in span.attributes), None)
