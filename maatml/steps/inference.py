"""A run's predictions for a population: from the cache where it has them, else from the model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from maatml import __version__
from maatml.data.prepared import Population
from maatml.digests import digest_value
from maatml.errors import refuse
from maatml.measure.cache import Chunk, as_chunk, extending, joined, read_chunks
from maatml.records.files import locked
from maatml.records.runs import Run
from maatml.registry import Decoding, Predictions, Predictor, Row
from maatml.steps.workspace import Workspace


@dataclass
class Inference:
    """One predictor serves every checkpoint of the run, so a base model is loaded once."""

    workspace: Workspace
    run: Run
    torch: dict[str, JsonValue] = field(default_factory=dict)
    """How torch was set up, once the model has had to run."""

    def __post_init__(self) -> None:
        wiring = self.workspace.compiled.wiring
        self.predictor = wiring.predictor(self.run.task.restore(wiring.architecture, self.workspace.folder))

    def cache_name(self, weights: Path, population: Population) -> str:
        """A hash of all that the outputs depend on. A classifier's do not depend on its threshold."""
        workspace, wiring = self.workspace, self.workspace.compiled.wiring
        decodes = wiring.architecture.kind == "output"
        threshold = workspace.plan.evaluation.score_threshold if decodes else None
        model = [workspace.digest(weights), self.run.task.model_dump(mode="json"), threshold]
        code = [__version__, wiring.predictor_name, workspace.plan.contents.get("plugins")]
        return digest_value([*model, *code, population.digest, population.ids])[:32]

    def predictions(self, weights: Path, population: Population, cache_name: str | None) -> Predictions:
        chunks: list[Chunk] = []
        if cache_name is None:
            self._predict(weights, population.rows, chunks.append)
            return joined(chunks)
        path = self.workspace.evaluations.cache(cache_name)
        with locked(self.workspace.output.lock_of(f"cache-{cache_name}")):
            chunks = read_chunks(path)
            done = sum(len(chunk.outputs) for chunk in chunks)
            if done > len(population.rows):
                chunks, done = [], 0
            if done < len(population.rows):
                with extending(path, chunks) as add:
                    self._predict(weights, population.rows[done:], add)
        return joined(chunks)

    def _predict(self, weights: Path, rows: list[Row], keep: Callable[[Chunk], None]) -> None:
        from maatml.engine.devices import describe_torch

        plan = self.workspace.plan
        decoding = Decoding(plan.evaluation.score_threshold, plan.evaluation.batch_size)
        answer(self.predictor, weights, rows, (decoding, plan.trainer.device), keep)
        self.torch = describe_torch()


def answer(
    predictor: Predictor,
    weights: Path,
    rows: list[Row],
    how: tuple[Decoding, str],
    keep: Callable[[Chunk], None],
) -> None:
    """Put each row's question to the model, on the device that `how` names, and `keep` each chunk."""
    from maatml.engine.prediction import predict

    remaining = len(rows)

    def receive(predictions: Predictions) -> None:
        nonlocal remaining
        chunk, asked = as_chunk(predictions), min(remaining, predictor.chunk_rows)
        if len(chunk.outputs) != asked:
            raise refuse(f"{type(predictor).__name__} gave {len(chunk.outputs):,} outputs for {asked:,} rows")
        remaining -= asked
        keep(chunk)

    predict(predictor, weights, [predictor.task.question(row) for row in rows], *how, receive)
