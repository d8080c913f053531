"""The Outcomes file: safetensors, named by its own hash."""

import hashlib
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from safetensors import numpy as safetensors

from maatml.errors import refuse
from maatml.measure.outcomes import ROW_ARRAYS, Array, Column, Outcomes, Tally
from maatml.records.base import Record
from maatml.records.files import write_atomically
from maatml.registry import Metric
from maatml.stats.catalogue import TaskType


class _Header(Record):
    schema_version: Literal["outcomes/v1"] = "outcomes/v1"
    task: TaskType
    labels: tuple[str, ...]
    threshold: float | None
    constant: tuple[float, ...]
    group_field: str | None
    slices: dict[str, tuple[str, ...]]
    opaque: tuple[Metric, ...]
    stated: dict[str, dict[str, float | None]]
    stated_counts: dict[str, dict[str, tuple[float, float]]]
    pathologies: dict[str, str]
    columns: dict[str, tuple[str, ...]]
    tallies: tuple[Metric, ...]
    layers: tuple[str, ...]
    flags: tuple[str, ...]


_PLAIN = _Header.model_fields.keys() - {"schema_version", "columns", "tallies", "layers", "flags"}


def store_outcomes(outcomes: Outcomes, folder: Path) -> str:
    """Write the file into `folder`, and return its hash."""
    header = _Header(
        **{name: getattr(outcomes, name) for name in _PLAIN},
        columns={name: column.values for name, column in outcomes.columns.items()},
        tallies=tuple(tally.metric for tally in outcomes.tallies),
        layers=tuple(outcomes.layers),
        flags=tuple(outcomes.flags),
    )
    arrays: dict[str, Array | None] = {
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        "ids": np.frombuffer(msgspec.json.encode(list(outcomes.ids)), np.uint8),
        **{name: getattr(outcomes, name) for name in ROW_ARRAYS},
        **{f"column/{name}": column.codes for name, column in outcomes.columns.items()},
        **{f"k/{tally.metric.name}": tally.k for tally in outcomes.tallies},
        **{f"n/{tally.metric.name}": tally.n for tally in outcomes.tallies},
        **{f"layer/{name}": passed for name, passed in outcomes.layers.items()},
        **{f"flag/{name}": marked for name, marked in outcomes.flags.items()},
    }
    data = safetensors.save({name: np.ascontiguousarray(it) for name, it in arrays.items() if it is not None})
    digest = hashlib.sha256(data).hexdigest()
    write_atomically(outcomes_path(folder, digest), data)
    return digest


def outcomes_path(folder: Path, digest: str) -> Path:
    return folder / f"{digest}.safetensors"


def load_outcomes(folder: Path, digest: str) -> Outcomes:
    path = outcomes_path(folder, digest)
    data = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(data).hexdigest() != digest:
        cause = "was changed after it was written" if data else "is missing"
        raise refuse(f"the Outcomes file of a Report {cause}", file=path, fix="Evaluate again.")
    arrays: dict[str, Any] = safetensors.load(data)
    header = _Header.parse(arrays["header"].tobytes(), path)
    return Outcomes(
        **{name: getattr(header, name) for name in _PLAIN},
        **{name: arrays[name] for name in ROW_ARRAYS if name in arrays},
        ids=msgspec.json.decode(arrays["ids"].data, type=list[str]),
        columns={name: Column(arrays[f"column/{name}"], values) for name, values in header.columns.items()},
        tallies=tuple(Tally(it, arrays[f"k/{it.name}"], arrays[f"n/{it.name}"]) for it in header.tallies),
        layers={name: arrays[f"layer/{name}"] for name in header.layers},
        flags={name: arrays[f"flag/{name}"] for name in header.flags},
    )
