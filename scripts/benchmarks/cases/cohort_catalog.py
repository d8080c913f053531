"""`cohort catalog` beside a loop that merely parses the same traces."""

import json
import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Command, Comparison

_LOOP = "import json, sys\nfor line in open(sys.argv[1], 'rb'):\n    json.loads(line)"
_AGAINST = "a json.loads loop"
_TOOLS = [f"{verb}_{noun}" for verb in ("get", "search", "update") for noun in ("order", "user", "flight")]
_SENTENCE = "the order was sent to your address on Monday and a refund of the fee will follow shortly"
_DISTINCT = 2_000


def run(bench: Bench) -> Iterator[Comparison]:
    runs = bench.scaled(200_000)
    traces = _traces(bench.folder / f"{runs}.jsonl", _chats(runs))
    catalog, create, loop = bench.time(
        bench.ours("cohort", "catalog", traces, "--out", "catalog.jsonl"),
        Command(bench.ours("cohort", "create", traces, "--out", "cohort.json").arguments, exits=(0, 2)),
        Command([sys.executable, "-c", _LOOP, traces]),
    )
    work = f"{runs:,} runs ({traces.stat().st_size / 1e9:.1f} GB)"
    yield Comparison(f"cohort catalog, {work}", catalog, loop, _AGAINST)
    yield Comparison(f"cohort create, {work}", create, loop, _AGAINST)

    traces = _traces(bench.folder / f"{runs}.otlp.jsonl", _exports(runs))
    catalog, loop = bench.time(
        bench.ours("cohort", "catalog", traces, "--out", "catalog.jsonl"),
        Command([sys.executable, "-c", _LOOP, traces]),
    )
    work = f"{runs:,} runs of OTLP spans ({traces.stat().st_size / 1e9:.1f} GB)"
    yield Comparison(f"cohort catalog, {work}", catalog, loop, _AGAINST)


def _traces(file: Path, lines: Iterator[str]) -> Path:
    if not file.exists():
        with (draft := file.with_suffix(".draft")).open("w", encoding="utf-8") as stream:
            stream.writelines(lines)
        draft.rename(file)
    return file


def _chats(runs: int) -> Iterator[str]:
    rng = random.Random(0)
    bodies = [json.dumps(_messages(rng)) for _ in range(_DISTINCT)]
    for number in range(runs):
        yield f'{{"id": "run-{number:07}", "messages": {rng.choice(bodies)}}}\n'


def _exports(runs: int) -> Iterator[str]:
    """A trace to a line. Each has ids of its own, in place of the @ in its body."""
    rng = random.Random(0)
    bodies = [json.dumps(_export(rng)) for _ in range(_DISTINCT)]
    for number in range(runs):
        yield f"{rng.choice(bodies).replace('@', f'{number:012x}')}\n"


def _export(rng: random.Random) -> dict[str, Any]:
    """About 10 kB in some nine spans."""
    steps = [{"operation.name": "invoke_agent", "conversation.id": "conversation-@"}]
    for turn in range(rng.randint(1, 7)):
        said = {f"{side}.messages": _text(rng, 90) for side in ("input", "output")}
        used = {"tool.call.arguments": _text(rng, 10), "tool.call.result": _text(rng, 90)}
        steps.append(
            {"operation.name": "chat", "request.model": "m", "response.id": f"reply-@-{turn}"} | said
        )
        steps.append({"operation.name": "execute_tool", "tool.name": rng.choice(_TOOLS)} | used)
    spans = [
        {
            "traceId": f"{0:020}@",
            "spanId": f"@{index:04}",
            "parentSpanId": "@0000" if index else "",
            "name": step["operation.name"],
            "startTimeUnixNano": str(10**18 + index),
            "endTimeUnixNano": str(10**18 + 99),
            "attributes": [
                {"key": f"gen_ai.{key}", "value": {"stringValue": it}} for key, it in step.items()
            ],
            "status": {"code": 1},
        }
        for index, step in enumerate(steps)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def _text(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(_SENTENCE.split(), k=words))


def _messages(rng: random.Random) -> list[dict[str, Any]]:
    """About 10 kB in some twenty messages, as a support agent's runs are."""
    text = partial(_text, rng)
    messages: list[dict[str, Any]] = [{"role": "system", "content": "\n".join(text(20) for _ in range(30))}]
    for turn in range(rng.randint(1, 9)):
        function = {"name": rng.choice(_TOOLS), "arguments": json.dumps({"query": text(5)})}
        call = {"id": f"call_{rng.getrandbits(96):x}", "type": "function", "function": function}
        result = json.dumps({f"field_{index}": text(4) for index in range(16)})
        messages += [
            {"role": "user", "content": text(25)},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result},
            {"role": "assistant", "content": f"{turn}. {text(55)}"},
        ]
    return messages
