"""Write the synthetic traces, scores and tags of a shop's support agent."""

import csv
import json
import random
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent

# Each kind of run: its calls (a name, and whether it fails), and how often each model gets it right.
KINDS = {
    "simple": ([], 0.95, 0.97),
    "lookup": ([("get_order", False)], 0.88, 0.96),
    "change": ([("get_order", False), ("update_address", False)], 0.65, 0.92),
    "recovery": ([("get_order", False), ("update_address", True), ("update_address", False)], 0.5, 0.85),
    "refund": ([("get_order", False), ("check_policy", False), ("issue_refund", False)], 0.3, 0.7),
}
WEEKS = {"week1": (70, 70, 40, 17, 3), "week2": (100, 100, 62, 29, 9)}
REQUESTS = {
    "simple": "When does store {} open?",
    "lookup": "Where is order {}?",
    "change": "Send order {} to my office.",
    "recovery": "I moved. Redirect order {}.",
    "refund": "Order {} arrived broken. Refund it.",
}


def messages(kind: str, order: int) -> list[dict[str, Any]]:
    said: list[dict[str, Any]] = [{"role": "user", "content": REQUESTS[kind].format(order)}]
    for number, (tool, fails) in enumerate(KINDS[kind][0]):
        call = {"type": "tool_use", "id": f"c{number}", "name": tool, "input": {"order": order}}
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "is_error": fails}
        said.append({"role": "assistant", "content": [call]})
        said.append({"role": "user", "content": [result | {"content": "timed out" if fails else "ok"}]})
    return [*said, {"role": "assistant", "content": "That is all done." if said[1:] else "At nine."}]


def main() -> None:
    rng = random.Random(1)
    scores: dict[str, list[tuple[str, int, str]]] = {"baseline": [], "candidate": []}
    (HERE / "traces").mkdir(exist_ok=True)
    for week, counts in WEEKS.items():
        kinds = [kind for kind, count in zip(KINDS, counts, strict=True) for _ in range(count)]
        rng.shuffle(kinds)
        lines, tags = [], {}
        for number, kind in enumerate(kinds):
            name = f"{week}-{number:03}"
            run = {"id": name, "stop_reason": "end_turn", "messages": messages(kind, rng.randrange(10**6))}
            lines.append(json.dumps(run, separators=(",", ":")) + "\n")
            if kind == "refund":
                tags[name] = ["money"]
            difficulty = rng.random()
            for model, skill in zip(scores, KINDS[kind][1:], strict=True):
                passed = (difficulty if rng.random() < 0.8 else rng.random()) < skill
                scores[model].append((name, int(passed), "" if passed else f"wrong_{kind}"))
        (HERE / "traces" / f"{week}.jsonl").write_text("".join(lines), encoding="utf-8")
        (HERE / f"{week}-tags.json").write_text(json.dumps(tags) + "\n", encoding="utf-8")
    for model, rows in scores.items():
        with (HERE / f"{model}.csv").open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows([("sample_id", "score", "reason_code"), *rows])


if __name__ == "__main__":
    main()
