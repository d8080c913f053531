"""Writes datasets/: synthetic half-hour clips of motion, from four sites. One site is kept blind."""

import json
import random
from pathlib import Path
from typing import Any

SITES = ("harbour", "depot", "campus", "quarry")
CAMERAS, CLIPS, SAMPLES = 10, 16, 48


def clips(rng: random.Random, site: str, camera: str) -> list[dict[str, Any]]:
    level, noise, rows = rng.uniform(20, 50), rng.uniform(2.5, 4), []
    for number in range(CLIPS):
        signal = [rng.gauss(level, noise) for _ in range(SAMPLES)]
        events = [
            [start, start + 4]
            for start in (rng.randrange(2, 16), rng.randrange(26, 42))
            if rng.random() < 0.6
        ]
        for first, last in events:
            burst = rng.uniform(5, 13)
            for at in range(first, last + 1):
                signal[at] += burst
        where = {"clip": f"{camera}-{number:02}", "camera": camera, "site": site, "source": "synthetic"}
        rows.append(where | {"hours": 0.5, "signal": [round(value) for value in signal], "events": events})
    return rows


if __name__ == "__main__":
    rng = random.Random(0)
    rows = [
        row for at, site in enumerate(SITES) for n in range(CAMERAS) for row in clips(rng, site, f"G{at}{n}")
    ]
    for name, is_blind in (("clips.jsonl", False), ("blind_v001.jsonl", True)):
        lines = [
            json.dumps(row, separators=(",", ":")) for row in rows if (row["site"] == SITES[-1]) == is_blind
        ]
        (Path(__file__).parent / "datasets" / name).write_text("\n".join(lines) + "\n")
