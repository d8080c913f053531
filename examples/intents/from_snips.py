"""Make a model folder from the SNIPS benchmark: python from_snips.py SOURCE FOLDER

SOURCE is a clone of github.com/sonos/nlu-benchmark (Coucke et al. 2018, CC0), or a folder that already
has its rows as train.jsonl and validate.jsonl. The labels are its authors'. A slot keeps its first value.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
FILES = {"train": "train_*_full.json", "validate": "validate_*.json"}
_ONE_IN_VAL = 50


def utterances(source: Path, split: str) -> Iterator[dict[str, Any]]:
    if (converted := source / f"{split}.jsonl").exists():
        yield from map(json.loads, converted.read_bytes().splitlines())
        return
    for file in sorted(source.glob(f"2017-06-custom-intent-engines/*/{FILES[split]}")):
        # Given bytes, json takes surrogate pairs that were written one half at a time.
        [(intent, examples)] = json.loads(file.read_bytes()).items()
        for example in examples:
            slots: dict[str, str] = {}
            for part in example["data"]:
                if "entity" in part:
                    slots.setdefault(part["entity"], part["text"].strip())
            request = "".join(part["text"] for part in example["data"]).strip()
            yield {"request": request, "intent": intent, "expected": {"intent": intent, "slots": slots}}


def convert(source: Path, folder: Path) -> None:
    train, benchmark = (list(utterances(source, split)) for split in FILES)
    if not (train and benchmark):
        sys.exit(f"{source} does not hold the SNIPS benchmark.")
    (folder / "datasets").mkdir(parents=True)
    val = train[::_ONE_IN_VAL]
    del train[::_ONE_IN_VAL]
    for name, rows in {"train": train, "val": val, "benchmark_v001": benchmark}.items():
        (folder / "datasets" / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for name in ("model.yml", "datasets/schema.json", "datasets/prompt_spec.json"):
        shutil.copyfile(HERE / name, folder / name)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
