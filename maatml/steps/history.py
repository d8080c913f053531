"""`runs`: list a folder's runs, and compare them. It reads the records alone."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import JsonValue

from maatml.errors import refuse
from maatml.plan.compiled import MODEL_FILE
from maatml.plan.effects import shapes_weights
from maatml.plan.tree import differing_keys, dotted, flatten
from maatml.records.decisions import Status
from maatml.records.evaluations import Evaluations
from maatml.records.files import is_held
from maatml.records.output import Output
from maatml.records.reports import Report
from maatml.records.results import Listed, Listing
from maatml.records.runs import Run, Runs
from maatml.records.verdicts import Verdict, recorded_verdicts


def runs(folder: Path | str, names: Sequence[str] = ()) -> Listing:
    """The named runs, or all of them, oldest first."""
    output = recorded_output(folder)
    registry = Runs(output)
    found = [registry.find(name) for name in names] or registry.all()
    verdicts = recorded_verdicts(output).read()
    recipes = [_recipe(run) for run in found]
    keys = differing_keys(*recipes)
    listed = (
        _listed(output, run, {key: recipe.get(key) for key in keys}, verdicts)
        for run, recipe in zip(found, recipes, strict=True)
    )
    return Listing(runs=tuple(listed))


def recorded_output(folder: Path | str) -> Output:
    """The records of a model folder, which need not have its model.yml any more."""
    output = Output(Path(folder).resolve())
    if not (output.root.is_dir() or (output.folder / MODEL_FILE).is_file()):
        raise refuse("this is not a model folder", file=folder)
    return output


def _recipe(run: Run) -> dict[str, JsonValue]:
    as_trained = {"training": run.task.training, "corpus": {"train": run.populations["train"]}}
    leaves = flatten(run.plan | as_trained)
    return {dotted(key): value for key, value in leaves.items() if shapes_weights(key)}


def _listed(output: Output, run: Run, differs: dict[str, JsonValue], verdicts: list[Verdict]) -> Listed:
    report = Evaluations(output).evidence(run.run_id, run.tier)
    is_gone = run.status == "running" and not is_held(output.training_lock(run.run_id))
    recorded = {"run_id", "tier", "seed", "started", "steps", "seconds", "study", "overrides"}
    return Listed(
        **run.model_dump(include=recorded),
        status="interrupted" if is_gone else run.status,
        differs=differs,
        headline=report.headline if report else None,
        metrics=report.metrics if report else {},
        benchmark_version=report.extras.benchmark_version if report else None,
        verdict=_last_judged(run, report, verdicts),
        spends=len(run.spends),
    )


def _last_judged(run: Run, report: Report | None, verdicts: list[Verdict]) -> Status | None:
    judged: list[tuple[str, Status]] = [
        (it.at, it.status or "investigate") for it in run.spends if it.kind == "blind"
    ]
    judged += [(it.created, "pass" if it.ship else "fail") for it in verdicts if it.candidate == run.run_id]
    judged += [(report.created, report.gates.status)] if report and report.gates else []
    return max(judged)[1] if judged else None
