"""The files that a dataset names."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from maatml.data.problems import refuse_key
from maatml.errors import suggest
from maatml.plan.dataset import Dataset
from maatml.records.output import Output

# Held-out files come first, so that the numbers of their repeated rows do not depend on the seed rows.
ROLES = ("blind_samples", "benchmark_samples", "val_samples", "seed_samples")


@dataclass(frozen=True)
class Source:
    role: str
    """The key that names it."""
    name: str
    """As records name it: relative to the model folder, or as it was typed."""
    path: Path


def find_sources(folder: Path, dataset: Dataset) -> list[Source]:
    sources: dict[Path, Source] = {}
    for role in ROLES:
        for pattern in getattr(dataset, role):
            for source in _matching(folder, role, pattern):
                earlier = sources.setdefault(source.path.resolve(), source)
                if earlier.role != role:
                    message = f"{source.name} is among both the {role} and the {earlier.role}"
                    raise refuse_key(role, message, "Name each file under one key only.")
    return list(sources.values())


def locate(folder: Path, role: str, name: str) -> Source:
    path = folder / Path(name).expanduser()
    if not path.is_file():
        beside = [other.name for other in path.parent.glob("*") if other.is_file()]
        raise refuse_key(role, f"there is no file {name}", suggest(path.name, beside) if beside else None)
    inside = Path(name).is_absolute() and path.is_relative_to(folder.absolute())
    recorded = path.relative_to(folder.absolute()) if inside else Path(os.path.normpath(name))
    return Source(role, recorded.as_posix(), path)


def _matching(folder: Path, role: str, pattern: str) -> list[Source]:
    if not glob.has_magic(pattern) or (folder / pattern).is_file():
        return [locate(folder, role, pattern)]
    output = Output(folder).root
    names = sorted(glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True))  # noqa: PTH207
    files = [name for name in names if (folder / name).is_file() and output not in (folder / name).parents]
    if not files:
        raise refuse_key(role, f"no file matches {pattern}")
    return [locate(folder, role, name) for name in files]
