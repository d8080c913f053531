"""`select_by`: choosing among a run's checkpoints on val."""

from collections.abc import Sequence
from pathlib import Path

from maatml.errors import refuse
from maatml.judge.readings import gain
from maatml.measure.scoring import NotFinite
from maatml.records.runs import Run, Selection
from maatml.steps.assessment import Assessment
from maatml.steps.workspace import Workspace


def select(workspace: Workspace, run: Run, metric: str, candidates: Sequence[Path]) -> tuple[Path, Selection]:
    """The best of the candidates, whose last is the final weights. Of equals, the latest wins."""
    assessment = Assessment(workspace, run, "val")
    named = {weights.parent.name: weights for weights in candidates[:-1]} | {"final": candidates[-1]}
    scores: dict[str, float | None] = {}
    for name, weights in named.items():
        try:
            report = assessment.report(weights)
        except NotFinite:
            scores[name] = None
            continue
        report.write(workspace.evaluations.selection(run.run_id, name))
        scores[name] = report.metrics.get(metric)
    declared = workspace.compiled.wiring.metrics()[metric]
    merits = {name: gain(declared, score) for name, score in reversed(scores.items()) if score is not None}
    if not merits:
        raise refuse(f"{metric} is undefined on val for every checkpoint, so select_by cannot choose")
    chosen = max(merits, key=merits.__getitem__)
    return named[chosen], Selection(metric=metric, chosen=chosen, scores=scores)
