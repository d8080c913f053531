"""`init`: start a model folder."""

import filecmp
import shutil
from dataclasses import replace
from pathlib import Path

from maatml.errors import Problem, Refusal, refuse, suggest
from maatml.plan.compiled import MODEL_FILE
from maatml.plan.shipped import shipped
from maatml.records.files import staged_folder
from maatml.records.results import Started

DEFAULT_EXAMPLE = "tickets"

# A few dozen groups can all hash into train, and another seed deals them anew.
_SEEDS_TO_TRY = 20


def init(
    folder: Path | str,
    *,
    example: str | None = None,
    data: Path | str | None = None,
    target: str | None = None,
) -> Started:
    """Copy a bundled example, or write a model.yml that fits `data` and predicts its `target` column."""
    folder = Path(folder)
    if (data is None) != (target is None) or (data and example):
        raise refuse("give either --example NAME, or both --from DATA and --target COL")
    draft = folder.resolve() / ".init"
    if (folder / MODEL_FILE).exists():
        raise refuse("there is a model here already", file=folder / MODEL_FILE, fix="Name a new folder.")
    is_new = not folder.exists()
    try:
        with staged_folder(draft) as files:
            if data and target:
                notes = _from_data(files, folder, Path(data), target)
            else:
                notes = _from_example(files, example)
        _move_in(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
    words = ("run", str(folder)) if (folder / MODEL_FILE).exists() else ()
    return Started(folder=str(folder), notes=tuple(notes), next_command=words)


def _from_example(files: Path, name: str | None) -> list[str]:
    examples = {path.name: path for path in shipped("examples").iterdir() if path.is_dir()}
    name = name or DEFAULT_EXAMPLE
    if name not in examples:
        raise refuse(f"there is no example '{name}'", fix=suggest(name, examples))
    litter = shutil.ignore_patterns("output", "reports", "__pycache__")
    shutil.copytree(examples[name], files, dirs_exist_ok=True, ignore=litter, copy_function=shutil.copyfile)
    return [f"Its README.md walks through the {name} example."]


def _from_data(files: Path, folder: Path, data: Path, target: str) -> list[str]:
    from maatml.data.preparation import prepare
    from maatml.plan.compiler import compile_plan
    from maatml.steps.starting.model_file import model_file
    from maatml.steps.starting.survey import survey

    found = survey(data, target)
    is_inside = data.resolve().is_relative_to(folder.resolve())
    source = data.resolve().relative_to(folder.resolve()).as_posix() if is_inside else f"datasets/{data.name}"
    (files / source).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(data, files / source)

    refusals = []
    for seed in (None, *range(1, _SEEDS_TO_TRY * bool(found.group or found.rows < 200))):
        text = model_file(folder.resolve().name, source, found, seed)
        (files / MODEL_FILE).write_text(text, encoding="utf-8")
        try:
            prepare(files, compile_plan(files).plan.dataset)
            break
        except Refusal as refusal:
            refusals.append(refusal)
    else:
        raise Refusal(*(_about(data, files, problem) for problem in refusals[0].problems))
    shutil.rmtree(files / "output")
    if is_inside:
        (files / source).unlink()
    return [*found.summary, f"{MODEL_FILE} says why, and is yours to edit."]


def _about(data: Path, files: Path, problem: Problem) -> Problem:
    """The problem as one of the user's own file, rather than of a draft that is about to go."""
    is_drafted = problem.file is not None and Path(problem.file).is_relative_to(files)
    return replace(problem, file=data) if is_drafted else problem


def _move_in(draft: Path, folder: Path) -> None:
    files = sorted(filter(Path.is_file, draft.rglob("*")), key=lambda path: path.name == MODEL_FILE)
    places = {path: folder / path.relative_to(draft) for path in files}
    for path, place in places.items():
        # An equal file may be what an interrupted init left, and replacing it loses nothing.
        if place.exists() and not filecmp.cmp(path, place, shallow=False):
            raise refuse("init would overwrite this file", file=place, fix="Name a new folder.")
    for path, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)
