"""From the spans of one trace to the run that they record."""

from collections.abc import Iterable

from maatml.cells import as_number, as_text
from maatml.cohorts.behaviour import Excluded, Malformed, Toolbox, code, recovery_of
from maatml.cohorts.span_wire import Value
from maatml.cohorts.spans import MODEL, TOOL, Span
from maatml.records.cohorts import Execution


def root_of(spans: list[Span]) -> Span:
    """The span with no parent or, where the caller's were not exported, the first that lacks its own."""
    for span in spans:
        if not span.parent:
            return span
    known = {span.id for span in spans}
    return min(spans, key=lambda span: span.parent in known)


def read_trace(trace: str, spans: list[Span], toolbox: Toolbox) -> tuple[str, Execution]:
    """The name of the run's format, and the run."""
    if not any(span.part for span in spans):
        raise Excluded("no_agent_span")
    used = [span for span in spans if span.part == TOOL]
    calls = [str(span.subject) for span in used]
    tools, mode = toolbox.use(calls)
    turns = _turns(spans)
    eval_row, task = _names(spans)
    run = Execution(
        id=trace,
        task=task or trace,
        eval_row=eval_row or trace,
        captures=tuple([str(span.subject or span.id) for span in turns]),
        outcome="error" if root_of(spans).failed else "ok",
        mode=mode,
        tools=tools,
        recovery=recovery_of(calls, [span.failed for span in used]),
        turns=len(turns),
    )
    if judged := [span for span in spans if span.evaluations]:
        _evaluate(run, judged)
    return "openinference" if [span for span in spans if span.is_openinference] else "opentelemetry", run


def _turns(spans: list[Span]) -> list[Span]:
    """A framework and the client beneath it may each record the same call, one inside the other."""
    calls = {span.id: span for span in spans if span.part == MODEL}
    return [span for span in calls.values() if span.parent not in calls]


def _names(spans: list[Span]) -> tuple[str | None, str | None]:
    """The run's eval row and its task."""
    rows, *tasks = list(zip(*[span.names for span in spans if span.names], strict=True)) or [()]
    return _first(rows), _first([name for names in tasks for name in names])


def _first(names: Iterable[Value]) -> str | None:
    for name in names:
        if name is not None and (text := as_text(name)):
            return text
    return None


def _evaluate(run: Execution, spans: list[Span]) -> None:
    latest = {
        as_text(name) or "evaluation": (score, as_text(label))
        for span in spans
        for name, score, label in span.evaluations
    }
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
