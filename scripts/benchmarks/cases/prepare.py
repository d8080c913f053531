"""`prepare` and `audit` beside the peer, and `prepare` in each format."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, Comparison
from benchmarks.cameras import model_folder


def run(bench: Bench) -> Iterator[Comparison]:
    for rows in (2_000, bench.scaled(1_000_000)):
        folders = ours, peers = [model_folder(bench.folder, name, rows) for name in ("ours", "peer")]
        costs = bench.time(
            bench.ours("prepare", ours).clearing(ours / "output"),
            bench.peer("prepare", peers).clearing(peers / "output"),
        )
        for split in ("train", "val", "test"):
            if _ids(ours, split) != _ids(peers, split):
                sys.exit(f"The peer put other ids in {split}.")
        yield Comparison(f"prepare, {rows:,} rows", costs[0], costs[1])
        costs = bench.time(bench.ours("audit", ours), bench.peer("audit", peers))
        yield Comparison(f"audit, {rows:,} rows", costs[0], costs[1])

    folders = [model_folder(bench.folder, "ours", rows, suffix) for suffix in ("jsonl", "csv", "parquet")]
    json_lines, *others = bench.time(
        *(bench.ours("prepare", folder).clearing(folder / "output") for folder in folders)
    )
    for name, cost in zip(("CSV", "Parquet"), others, strict=True):
        yield Comparison(f"prepare, {rows:,} rows of {name}", cost, json_lines, "our JSON Lines")


def _ids(folder: Path, split: str) -> set[str]:
    with (folder / "output" / "prepared" / f"{split}.jsonl").open("rb") as stream:
        return {json.loads(line)["sample_id"] for line in stream}
