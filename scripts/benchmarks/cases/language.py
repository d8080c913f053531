"""Training and evaluating the `router` folder beside the peer. A --scale of 0.5 takes half the rows."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.bench import PEER, Bench, Comparison, Cost, typical

_SEED = 7
"""The folder's own. Each repeat takes the next, to show the noise in accuracy too."""
_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
_HAS_BF16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()
_PEER = PEER if _HAS_BF16 else f"{PEER} on fp32 weights"


def run(bench: Bench) -> Iterator[Comparison]:
    if "MAATML_DATA" not in os.environ:
        print("Skipped language: MAATML_DATA is not set.", file=sys.stderr)
        return
    for name, has_system in (("router", True), ("router with no system prompt", False)):
        rounds = [_round(bench, _SEED + later, has_system) for later in range(bench.repeat)]
        training, evaluating, matches = zip(*rounds, strict=True)
        ours, peers = (", ".join(f"{it:.3f}" for it in side) for side in zip(*matches, strict=True))
        for step, costs in (("train", training), ("evaluate", evaluating)):
            cost, peers_cost = map(typical, zip(*costs, strict=True))
            yield Comparison(f"{step}, {name} (exact match {ours})", cost, peers_cost, f"{_PEER} ({peers})")


def _round(bench: Bench, seed: int, has_system: bool) -> tuple[list[Cost], list[Cost], tuple[float, float]]:
    """What training and evaluating cost at one seed, and the exact match. Ours come first."""
    ours, peers = (_folder(bench, owner, seed, has_system) for owner in ("ours", "peer"))
    bench.time(bench.ours("prepare", ours), bench.peer("prepare", peers), repeat=1)
    training = bench.time(bench.ours("train", ours), bench.peer("train", peers), repeat=1)
    print(
        f"Seed {seed} trains in {training[0].seconds:.1f} s and {training[1].seconds:.1f} s.", file=sys.stderr
    )
    evaluating = bench.time(bench.ours("evaluate", ours), bench.peer("evaluate", peers, "--cache"), repeat=1)
    return training, evaluating, (_our_exact_match(ours), _peers_exact_match(peers))


def _folder(bench: Bench, owner: str, seed: int, has_system: bool) -> Path:
    source, folder = Path(os.environ["MAATML_DATA"]) / "router", bench.folder / owner
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "datasets").mkdir(parents=True)
    settings = (source / "model.yml").read_text()
    if owner == "peer" and not _HAS_BF16:
        settings = settings.replace(_BASE, str(_widened(bench.folder / "fp32")))
    (folder / "model.yml").write_text(settings.replace(f"seed: {_SEED}", f"seed: {seed}"))
    for file in source.glob("datasets/*.jsonl"):
        lines = file.read_bytes().splitlines(keepends=True)
        (folder / "datasets" / file.name).write_bytes(b"".join(lines[: bench.scaled(len(lines))]))
    spec = json.loads((source / "datasets" / "prompt_spec.json").read_bytes())
    (folder / "datasets" / "prompt_spec.json").write_text(
        json.dumps(spec if has_system else spec | {"system": ""})
    )
    return folder


def _widened(folder: Path) -> Path:
    """The peer computes in the type of the stored weights, bf16. Emulated, that takes it 35 times as long."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    if not folder.exists():
        AutoModelForCausalLM.from_pretrained(_BASE, dtype=torch.float32).save_pretrained(folder)
        AutoTokenizer.from_pretrained(_BASE).save_pretrained(folder)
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
