"""Training and evaluating the `router` folder beside the peer. --scale below 1 takes fewer rows."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import PEER, Bench, Comparison


def run(bench: Bench) -> Iterator[Comparison]:
    if "MAATML_DATA" not in os.environ:
        print("Skipped language: MAATML_DATA is not set.", file=sys.stderr)
        return
    for name, has_system in (("router", True), ("router with no system prompt", False)):
        ours, peers = (_folder(bench, owner, has_system) for owner in ("ours", "peer"))
        bench.time(bench.ours("prepare", ours), bench.peer("prepare", peers), repeat=1)
        # The peer keeps the checkpoint's bf16 though the folder says fp32, so we are timed in both.
        in_bf16, *training = bench.time(
            bench.ours("train", ours, "training.precision=bf16"),
            bench.ours("train", ours),
            bench.peer("train", peers).clearing(peers / "output" / "cache"),
        )
        evaluating = bench.time(
            bench.ours("evaluate", ours, "--no-cache"),
            bench.peer("evaluate", peers, "--cache").clearing(peers / "output" / "eval"),
            repeat=None if has_system else 1,
        )
        against = f"{PEER} ({_peers_exact_match(peers):.3f})"
        work = f"{name} (exact match {_our_exact_match(ours):.3f})"
        yield Comparison(f"train, {work}", training[0], training[1], against)
        yield Comparison(f"train in bf16, {name}", in_bf16, training[1])
        yield Comparison(f"evaluate, {work}", evaluating[0], evaluating[1], against)


def _folder(bench: Bench, owner: str, has_system: bool) -> Path:
    source, folder = Path(os.environ["MAATML_DATA"]) / "router", bench.folder / owner
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "datasets").mkdir(parents=True)
    shutil.copyfile(source / "model.yml", folder / "model.yml")
    for file in source.glob("datasets/*.jsonl"):
        lines = file.read_bytes().splitlines(keepends=True)
        (folder / "datasets" / file.name).write_bytes(b"".join(lines[: bench.scaled(len(lines))]))
    spec = json.loads((source / "datasets" / "prompt_spec.json").read_bytes())
    (folder / "datasets" / "prompt_spec.json").write_text(
        json.dumps(spec if has_system else spec | {"system": ""})
    )
    return folder


def _our_exact_match(folder: Path) -> float:
    report = max(folder.glob("output/eval/*.json"))
    return float(json.loads(report.read_bytes())["metrics"]["all_layers_pass_rate"])


def _peers_exact_match(folder: Path) -> float:
    """With no validator its own rate only asks that an output parses, so its outputs are compared here."""
    [cache] = folder.glob("output/eval/*.predictions.jsonl")
    _header, *rows = map(json.loads, cache.read_bytes().splitlines())
    return sum(_parsed(row["output"]) == row["row"]["expected"] for row in rows) / len(rows)


def _parsed(output: str) -> object:
    try:
        return json.loads(output)
    except ValueError:
        return None
