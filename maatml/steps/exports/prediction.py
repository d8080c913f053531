"""`predict`: answer new rows with an export."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from maatml.cells import Row, as_text
from maatml.data.tables import read_rows
from maatml.errors import Problem, Refusal, refuse, suggest
from maatml.measure.answers import Classes
from maatml.measure.cache import Chunk, joined
from maatml.plan.plugins import load_plugins
from maatml.progress import log
from maatml.records.exports import MANIFEST, Manifest
from maatml.records.files import write_atomically
from maatml.registry import MESSAGES, Decoding, OutputKind, Predictions
from maatml.steps.exports.verification import verify
from maatml.steps.inference import answer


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
    if out:
        _check_replaceable(Path(out), rows)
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
    for flag, marks in predictions.flags.items():
        if any(marks):
            log.warning(
                "%s on %s of the rows, first on row %s", flag, sum(marks), list(marks).index(True) + 1
            )
    results = _results(manifest, architecture.kind, predictions)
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


def _results(manifest: Manifest, kind: OutputKind, predictions: Predictions) -> list[dict[str, Any]]:
    if kind == "classification" and predictions.outputs:
        classes = Classes.of(predictions, as_text(manifest.positive_label))
        pairs = zip(classes.answers(manifest.threshold), classes.scores.tolist(), strict=True)
        return [{"prediction": label, "score": score} for label, score in pairs]
    outputs = np.ravel(predictions.outputs).tolist() if kind == "regression" else predictions.outputs
    return [{"prediction": output} for output in outputs]


def _check_replaceable(out: Path, rows: Path | str | Sequence[Row]) -> None:
    if not (out.is_file() and out.stat().st_size):
        return
    with out.open("rb") as stream:
        holds_answers = b',"prediction":' in stream.readline(4096)
    if not holds_answers or (isinstance(rows, Path | str) and out.resolve() == Path(rows).resolve()):
        raise refuse(
            "--out would replace a file that holds no earlier answers", file=out, fix="Name another."
        )
