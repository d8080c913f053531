"""A reviewer's own tags. None is ever inferred."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from pydantic import BeforeValidator, RootModel, ValidationError

from maatml.cells import as_text
from maatml.cohorts.behaviour import folded
from maatml.cohorts.strata import Tags
from maatml.data.json_array import is_json_array
from maatml.data.tables import read_rows
from maatml.errors import refuse
from maatml.plan.cohort import split_commas
from maatml.plan.documents import read_document, read_text
from maatml.records.cohorts import Execution
from maatml.records.files import write_atomically

_SHAPE = 'Map each id to a list of tags, as in {"run-17": ["refund", "vip"]}.'


class _Tags(RootModel[dict[str, Annotated[list[str], BeforeValidator(split_commas)]]]):
    pass


def read_tags(file: Path) -> Tags:
    """From JSON or YAML that maps ids to tags, or a table of `sample_id` and `tags`."""
    if not file.is_file():
        raise refuse("no such file", file=file)
    found: dict[str, set[str]] = {}
    for line, mapping in _mappings(file):
        try:
            given = _Tags.model_validate(mapping).root
        except ValidationError:
            raise refuse("this is not a mapping of ids to tags", file=file, line=line, fix=_SHAPE) from None
        for name, tags in given.items():
            found.setdefault(name.strip(), set()).update(filter(None, map(str.strip, tags)))
    return {name: tuple(sorted(tags)) for name, tags in found.items()}


def write_tags(tags: Tags, file: Path) -> None:
    write_atomically(file, msgspec.json.format(msgspec.json.encode(tags, order="sorted")) + b"\n")


def joined(first: Tags, second: Tags) -> Tags:
    return {name: tuple(sorted({*first.get(name, ()), *second.get(name, ())})) for name in {*first, *second}}


def by_run(tags: Tags, runs: Mapping[str, Execution]) -> Tags:
    """A tag on one of a run's captures, such as a tau2-bench simulation's own id, is a tag on the run."""
    if not (strays := tags.keys() - runs.keys()):
        return tags
    owners = [(name, run.id) for run in runs.values() for name in run.captures if name in strays]
    found = {name: tags[name] for name in tags.keys() - dict(owners).keys()}
    for name, run in owners:
        found[run] = tuple(sorted({*found.get(run, ()), *tags[name]}))
    return found


def respelt(tags: Tags, preferred: Sequence[str]) -> Tags:
    """One spelling for each tag, so that a run tagged `Money` is not missed when `money` is saturated."""
    spellings: dict[str, str] = {}
    for tag in (*preferred, *sorted({tag for given in tags.values() for tag in given}, reverse=True)):
        spellings.setdefault(folded(tag), tag)
    return {name: tuple(sorted({spellings[folded(tag)] for tag in given})) for name, given in tags.items()}


def _mappings(file: Path) -> list[tuple[int | None, object]]:
    if file.suffix.lower() in (".yaml", ".yml"):
        return [(None, read_document(file).plain())]
    if file.suffix.lower() == ".json" and not is_json_array(file):
        return [(None, _from_json(file))]
    rows = read_rows(file, ["sample_id", "tags"])
    return [(line, {as_text(row.get("sample_id")): row.get("tags")}) for line, row in rows]


def _from_json(file: Path) -> object:
    def once(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise refuse("an id is listed twice", file=file, fix="Put all its tags in one list.")
        return mapping

    try:
        return json.loads(read_text(file), object_pairs_hook=once)
    except json.JSONDecodeError as error:
        raise refuse(f"broken JSON: {error.msg.lower()}", file=file, line=error.lineno, fix=_SHAPE) from None
    except RecursionError:
        raise refuse("it is nested too deeply", file=file, fix=_SHAPE) from None
