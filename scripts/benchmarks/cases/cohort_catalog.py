"""`cohort catalog` beside a loop that merely parses the same traces."""

import json
import random
import sys
from collections.abc import Iterator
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
    traces = _traces(bench.folder / f"{runs}.jsonl", runs)
    catalog, create, loop = bench.time(
        bench.ours("cohort", "catalog", traces, "--out", "catalog.jsonl"),
        Command(bench.ours("cohort", "create", traces, "--out", "cohort.json").arguments, exits=(0, 2)),
        Command([sys.executable, "-c", _LOOP, traces]),
    )
    work = f"{runs:,} runs ({traces.stat().st_size / 1e9:.1f} GB)"
    yield Comparison(f"cohort catalog, {work}", catalog, loop, _AGAINST)
    yield Comparison(f"cohort create, {work}", create, loop, _AGAINST)


def _traces(file: Path, runs: int) -> Path:
    if not file.exists():
        rng = random.Random(0)
        bodies = [json.dumps(_messages(rng)) for _ in range(_DISTINCT)]
        with (draft := file.with_suffix(".draft")).open("w", encoding="utf-8") as stream:
            for number in range(runs):
                stream.write(f'{{"id": "run-{number:07}", "messages": {rng.choice(bodies)}}}\n')
        draft.rename(file)
    return file


def _messages(rng: random.Random) -> list[dict[str, Any]]:
    """About 10 kB in some twenty messages, as a support agent's runs are."""

    def text(words: int) -> str:
        return " ".join(rng.choices(_SENTENCE.split(), k=words))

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
