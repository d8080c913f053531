"""One synthetic run in each trace format. Every payload field holds MARKER."""

import json

MARKER = "zebra"
SECRET = f"{MARKER} 4111 1111 of Main Street, and more besides"

RECOVERY = (("get_order", False), ("update_order", True), ("update_order", False))


def openai(name, calls=RECOVERY):
    messages = [{"role": "system", "content": SECRET}, {"role": "user", "content": f"ask {SECRET}"}]
    for tool, fails in calls:
        # One id for every call, as some providers give.
        call = {"id": "c", "type": "function", "function": {"name": tool, "arguments": SECRET}}
        reply = {"role": "tool", "tool_call_id": "c", "content": f"Error: {SECRET}" if fails else SECRET}
        messages += [{"role": "assistant", "content": None, "tool_calls": [call]}, reply]
    last = {"role": "assistant", "content": f"reply {SECRET}"}
    return {"id": name, "metadata": {MARKER: SECRET}, "messages": [*messages, last]}


def anthropic(name, calls=RECOVERY):
    messages = [{"role": "user", "content": [{"type": "text", "text": f"ask {SECRET}"}]}]
    for tool, fails in calls:
        use = {"type": "tool_use", "id": "c", "name": tool, "input": {MARKER: SECRET}}
        result = {"type": "tool_result", "tool_use_id": "c", "content": SECRET, "is_error": fails}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    last = {"role": "assistant", "content": [{"type": "text", "text": f"reply {SECRET}"}]}
    return {"id": name, "system": SECRET, "stop_reason": "end_turn", "messages": [*messages, last]}


def tau(task, calls=RECOVERY, reward=0.0, trial=0):
    info = {
        "task": {"instruction": SECRET},
        "reward_info": {"info": {"r_outputs": reward, "outputs": {MARKER: 0}}},
    }
    return {
        "task_id": task,
        "trial": trial,
        "reward": reward,
        "info": info,
        "traj": openai("", calls)["messages"],
    }


def tau2(task, calls=RECOVERY, reward=0.0, ending="user_stop"):
    own = {"id": "u", "name": "delete_app", "arguments": {}, "requestor": "user"}
    messages = [{"role": "user", "content": f"ask {SECRET}", "tool_calls": [own]}]
    messages.append({"role": "tool", "id": "u", "requestor": "user", "error": True, "content": SECRET})
    for tool, fails in calls:
        call = {"id": "c", "name": tool, "arguments": {MARKER: SECRET}, "requestor": "assistant"}
        reply = {"role": "tool", "id": "c", "requestor": "assistant", "error": fails, "content": SECRET}
        messages += [{"role": "assistant", "tool_calls": [call]}, reply]
    check = {"nl_assertion": SECRET, "met": bool(reward), "justification": SECRET}
    return {
        "id": f"random-{task}-{reward}",
        "task_id": task,
        "trial": 0,
        "termination_reason": ending,
        "reward_info": {"reward": reward, "reward_breakdown": {"DB": reward}, "nl_assertions": [check]},
        "messages": [*messages, {"role": "assistant", "content": f"reply {SECRET}"}],
    }


def tau2_file(*simulations):
    info = {"environment_info": {"domain_name": "shop", "policy": SECRET}}
    return {"info": info, "tasks": [{"description": SECRET}], "simulations": simulations}


def spans(trace, calls=RECOVERY, openinference=False):
    """Flat, and latest first, as exporters write them."""
    if openinference:
        kinds = [{"openinference.span.kind": kind} for kind in ("AGENT", "LLM", "TOOL")]
        said = {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": f"ask {SECRET}",
        }
        said |= {"llm.output_messages.0.message.role": "assistant"}
        said |= {"llm.output_messages.0.message.content": f"reply {SECRET}"}
    else:
        kinds = [{"gen_ai.operation.name": kind} for kind in ("invoke_agent", "chat", "execute_tool")]
        said = {
            f"gen_ai.{side}.messages": json.dumps(
                [{"role": role, "parts": [{"type": "text", "content": text}]}]
            )
            for side, role, text in (
                ("input", "user", f"ask {SECRET}"),
                ("output", "assistant", f"reply {SECRET}"),
            )
        }
    named = "tool.name" if openinference else "gen_ai.tool.name"
    steps = [
        (kinds[0], False),
        *((kinds[2] | {named: tool}, fails) for tool, fails in calls),
        (kinds[1] | said, False),
    ]
    return [
        {
            "trace_id": trace,
            "span_id": f"s{at}",
            "parent_span_id": "s0" if at else None,
            "name": SECRET,
            "start_time": 998 + at,
            "attributes": attributes | {"input.value": SECRET},
            "status": {"code": "ERROR" if fails else "OK", "message": SECRET},
        }
        for at, (attributes, fails) in enumerate(steps)
    ][::-1]


def otlp(flat, outer="resourceSpans", inner="scopeSpans"):
    wire = [
        {
            "traceId": it["trace_id"],
            "spanId": it["span_id"],
            "parentSpanId": it["parent_span_id"] or "",
            "startTimeUnixNano": str(it["start_time"]),
            "attributes": [
                {"key": key, "value": {"stringValue": value}} for key, value in it["attributes"].items()
            ],
            "status": {"code": 2 if it["status"]["code"] == "ERROR" else 0, "message": SECRET},
        }
        for it in flat
    ]
    return {outer: [{inner: [{"spans": wire}]}]}


DOCUMENTS = {
    "openai.jsonl": [openai("r")],
    "anthropic.jsonl": [anthropic("r")],
    "tau.json": [tau(7)],
    "tau2.json": tau2_file(tau2("7")),
    "flat.json": spans("r"),
    "flat.jsonl": spans("r"),
    "wrapped.json": {"spans": spans("r")},
    "openinference.json": spans("r", openinference=True),
    "otlp.json": otlp(spans("r")),
    "otlp.jsonl": [otlp(spans("r")[:2]), otlp(spans("r")[1:])],
    "tempo.json": otlp(spans("r"), "batches", "instrumentationLibrarySpans"),
}


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    is_lines = path.suffix == ".jsonl"
    text = "".join(json.dumps(it) + "\n" for it in document) if is_lines else json.dumps(document, indent=1)
    path.write_text(text, encoding="utf-8")
    return path
