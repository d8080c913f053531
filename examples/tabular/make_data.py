"""Writes data/predictions.csv: two models' predictions of a synthetic measurement, at three sites."""

import csv
import random
from pathlib import Path

NOISE = {"north": 0.2, "south": 0.22, "external": 0.3}


def prediction(rng: random.Random, number: int) -> dict[str, object]:
    site = rng.choice(list(NOISE))
    target, error = rng.gauss(5, 1), rng.gauss(0, NOISE[site])
    return {
        "sample_id": f"S{number:04}",
        "site": site,
        "split": "train" if number % 2 else "test",
        "target": round(target, 3),
        "prediction": round(target + error, 3),
        "previous": round(target + error + rng.gauss(0, 0.15), 3),
    }


if __name__ == "__main__":
    rng = random.Random(0)
    rows = [prediction(rng, number) for number in range(1000)]
    with (Path(__file__).parent / "data" / "predictions.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
