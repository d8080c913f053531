"""Makes a model folder from the Numenta Anomaly Benchmark: python from_nab.py NAB_CHECKOUT NEW_FOLDER"""

import csv
import json
import shutil
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

SAMPLES = 256


def clips(series: Path, windows: list[list[str]]) -> Iterator[dict[str, Any]]:
    with series.open(newline="") as stream:
        points = [
            (datetime.fromisoformat(row["timestamp"]), float(row["value"])) for row in csv.DictReader(stream)
        ]
    spans = [tuple(map(datetime.fromisoformat, window)) for window in windows]
    for start in range(0, len(points) - SAMPLES, SAMPLES):
        times, signal = zip(*points[start : start + SAMPLES], strict=True)
        inside = [[at for at, time in enumerate(times) if first <= time <= last] for first, last in spans]
        yield {
            "clip": f"{series.stem}-{start:05}",
            "camera": series.stem,
            "site": series.parent.name,
            # Series are sampled at different and uneven intervals.
            "hours": (points[start + SAMPLES][0] - times[0]).total_seconds() / 3600,
            "signal": signal,
            "events": [[samples[0], samples[-1]] for samples in inside if samples],
        }


def main(nab: Path, folder: Path) -> None:
    windows = json.loads(next(nab.rglob("combined_windows.json")).read_text())
    here = Path(__file__).parent
    shutil.copytree(here / "alarms", folder / "alarms")
    shutil.copyfile(here / "nab.yml", folder / "model.yml")
    (folder / "datasets").mkdir()
    with (folder / "datasets" / "clips.jsonl").open("w") as stream:
        for series in sorted(nab.rglob("real*/*.csv")):
            if (name := f"{series.parent.name}/{series.name}") in windows:
                stream.writelines(json.dumps(row) + "\n" for row in clips(series, windows[name]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
