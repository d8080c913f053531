"""A synthetic corpus from 400 cameras, with isolation, pins and attribution. The peer runs it too."""

import json
import random
from pathlib import Path

import duckdb

_MODEL = """\
name: cameras
model_id: cameras
version: 0.1.0
architecture: classifier
dataset:
  format: jsonl_seed
  seed_samples: {seed_samples}
  request_field: request
  target_field: expected
  group_by: camera
  split_ratios: [0.8, 0.1, 0.1]
  isolation:
    fields: [clip, camera, site]
    policy: {{val: camera, benchmark: camera}}
  pins:
    val: {val}
    benchmark: {benchmark}
  attribution: ATTRIBUTION.md
"""
_ATTRIBUTION = """\
| source | licence | commercial-use | sign-off |
|---|---|---|---|
| fleet | proprietary | yes | cleared: Data Governance 2026-01-15 |
| partner | CC-BY-4.0 | yes | approved: Data Governance 2026-01-15 |
| archive | unknown | unknown | accepted-risk \u2014 Data Governance 2026-02-03 |
"""
_WORDS = (
    "a the Person van Cyclist dog crosses waits leaves enters near behind gate, fence door. loading bay "
    "slowly quickly carrying parcel ladder at night dawn in rain fog while two workers watch lights flicker"
)


def model_folder(work: Path, name: str, rows: int, suffix: str = "jsonl") -> Path:
    folder = work / f"{name}-{rows}-{suffix}"
    folder.mkdir(exist_ok=True)
    samples = folder / f"seed.{suffix}"
    if not samples.exists():
        samples.hardlink_to(_samples(work, rows, suffix))
    pins = [json.dumps([f"camera:G{camera}" for camera in range(first, 400, 20)]) for first in (0, 1)]
    (folder / "model.yml").write_text(
        _MODEL.format(seed_samples=samples.name, val=pins[0], benchmark=pins[1])
    )
    (folder / "ATTRIBUTION.md").write_text(_ATTRIBUTION, encoding="utf-8")
    return folder


def _samples(work: Path, rows: int, suffix: str) -> Path:
    path = work / f"{rows}.{suffix}"
    if not path.exists():
        draft = work / f"draft.{suffix}"
        if suffix == "jsonl":
            _generate(draft, rows)
        else:
            duckdb.execute("SET enable_progress_bar = false")
            duckdb.execute(
                "COPY (FROM read_json($1)) TO $2", [str(_samples(work, rows, "jsonl")), str(draft)]
            )
        draft.rename(path)
    return path


def _generate(path: Path, rows: int) -> None:
    generator, words = random.Random(0), _WORDS.split()
    with path.open("w") as stream:
        for number in range(rows):
            camera = generator.randrange(400)
            row = {
                "sample_id": f"frame-{number:08d}",
                "request": " ".join(generator.choices(words, k=generator.randint(16, 30))),
                "expected": generator.choice(("person", "vehicle", "animal", "nothing")),
                "clip": f"G{camera}-{generator.randrange(50)}",
                "camera": f"G{camera}",
                "site": f"S{camera // 10}",
                "source": ("fleet", "partner", "archive")[camera % 3],
                "frame": generator.randrange(9000),
            }
            stream.write(json.dumps(row) + "\n")
