"""The bundle that takes a study's inputs to a worker which cannot see the model folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from maatml.data.prepared import Population
from maatml.plan.plugins import plugin_files
from maatml.records.archives import Index, entries, open_archive, write_archive
from maatml.records.derivations import written_floors
from maatml.steps.studies.jobs import Orders

_ROWS = "populations.json"


class _Inputs(Index):
    schema_version: Literal["job-inputs/v1"] = "job-inputs/v1"
    home: str
    """The model folder among the files. A plugin may stand outside it."""


def pack_inputs(orders: Orders, target: Path) -> Path:
    """The configuration, the code, and just the rows that a job reads: never blind, nor test in a sweep."""
    files: dict[Path, Path | bytes] = {path: text.encode() for path, text in orders.drafts.items()}
    for workspace in orders.workspaces.values():
        dataset = workspace.plan.dataset
        named = [*workspace.plan.plugins, dataset.prompt_spec, dataset.output_schema]
        named += [workspace.compiled.task(tier).base_model for tier in ("production", "smoke")]
        named.append(workspace.output.relative(written_floors(workspace.output).path))
        for name in (name for name in named if name and not Path(name).is_absolute()):
            path = Path(os.path.normpath(orders.folder / name))
            files |= {path.parent / inner: file for inner, file in plugin_files(path).items()}
    root = os.path.commonpath([orders.folder, *files])
    sources = {f"tree/{path.relative_to(root).as_posix()}": source for path, source in files.items()}
    sources[_ROWS] = msgspec.json.encode([workspace.population(it) for it in {"train", "val", orders.split}])
    home = (Path("tree") / orders.folder.relative_to(root)).as_posix()
    write_archive(target, _Inputs(files=entries(sources), home=home), sources)
    return target


def unpack_inputs(orders: Orders, path: Path, into: Path) -> Orders:
    """The same orders, in a model folder made from the bundle."""
    into.mkdir()
    with open_archive(path) as archive:
        index = _Inputs.parse(archive.listed, path)
        archive.extract(index, into)
    populations = [Population(**fields) for fields in msgspec.json.decode((into / _ROWS).read_bytes())]
    return replace(
        orders,
        drafts={},
        workspaces={},
        folder=(into / index.home).resolve(),
        populations={it.name: it for it in populations},
    )
