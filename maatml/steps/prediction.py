"""`predict`: answer new rows with an export."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from maatml.cells import Row, as_text
from maatml.data.tables import read_rows
from maatml.errors import Problem, Refusal, refuse, suggest
from maatml.measure.answers import Classes
from maatml.measure.cache import Chunk, joined
from maatml.plan.plugins import load_plugins
from maatml.progress import log
from maatml.records.exports import MANIFEST, Manifest
from maatml.records.files import write_atomically
from maatml.registry import MESSAGES, Decoding, Predictions
from maatml.steps.inference import answer
from maatml.steps.verification import verify


def predict(
    export: Path | str,
    rows: Path | str | Sequence[Row],
    *,
    out: Path | str | None = None,
    device: str = "auto",
) -> list[dict[str, Any]]:
    """An answer for each of `rows`, or of the table at that path. `out` gets them as JSON Lines."""
    export = Path(export).parent if Path(export).is_file() else Path(export)
    if findings := verify(export).findings:
        raise Refusal(*(Problem(finding, export) for finding in findings))
    manifest = Manifest.read(export / MANIFEST)
    if manifest.ungated:
        log.warning("this export was made with --ungated: it has not been cleared for release")
    if out and isinstance(rows, Path | str) and Path(out).resolve() == Path(rows).resolve():
        raise refuse("--out names the input", file=out)
    questions = _questions(manifest, rows)

    registry = load_plugins([export / plugin for plugin in manifest.plugins])
    if manifest.architecture not in registry.architectures or manifest.predictor not in registry.predictors:
        raise refuse(
            f"no installed plugin gives the architecture '{manifest.architecture}' and its predictor"
        )
    architecture = registry.architectures[manifest.architecture]
    predictor = registry.predictors[manifest.predictor](manifest.task.restore(architecture, export))
    chunks: list[Chunk] = []
    answer(predictor, export, questions, (Decoding(manifest.threshold), device), chunks.append)

    predictions = joined(chunks)
    results = (
        _classes(manifest, predictions)
        if predictions.labels
        else ({"prediction": it} for it in predictions.outputs)
    )
    answers = [
        {manifest.id_field: row.get(manifest.id_field, number + 1)}
        | result
        | {flag: True for flag, marks in predictions.flags.items() if marks[number]}
        for number, (row, result) in enumerate(zip(questions, results, strict=True))
    ]
    if out:
        write_atomically(Path(out), msgspec.json.Encoder().encode_lines(answers))
    return answers


def _questions(manifest: Manifest, source: Path | str | Sequence[Row]) -> list[Row]:
    task = manifest.task
    text = [task.request_field] if manifest.reads_text and task.request_field else []
    if isinstance(source, Path | str):
        file, numbered = str(source), list(read_rows(Path(source), task.features, [*text, manifest.id_field]))
    else:
        file, numbered = "rows", list(enumerate(source, start=1))
    fields = {name for _, row in numbered for name in row}
    for name in (*(() if MESSAGES in fields else text), *task.features) if numbered else ():
        if name not in fields:
            raise refuse(f"no row has '{name}', which the model reads", file=file, fix=suggest(name, fields))
    for number, row in () if task.features else numbered:
        if not any(as_text(row.get(name)) for name in (task.request_field or MESSAGES, MESSAGES)):
            raise refuse(f"the row has no '{task.request_field or MESSAGES}'", file=file, line=number)
    return [row for _, row in numbered]


def _classes(manifest: Manifest, predictions: Predictions) -> Iterator[dict[str, Any]]:
    classes = Classes.of(predictions, as_text(manifest.positive_label))
    for label, score in zip(classes.answers(manifest.threshold), classes.scores.tolist(), strict=True):
        yield {"prediction": label, "score": score}
