"""The record of a run that has yet to train, and the checks of its plan against the rows."""

from collections import Counter
from collections.abc import Sequence

from maatml.cells import as_text
from maatml.errors import Problem, Refusal, suggest
from maatml.measure.scoring import Constant, Scoring
from maatml.plan.checks import metric_problems
from maatml.plan.effects import shapes_weights
from maatml.plan.schema import RunTier
from maatml.plan.tree import dotted
from maatml.records.base import now
from maatml.records.environment import describe_environment
from maatml.records.runs import Run, new_run_id
from maatml.records.tasks import StoredTask
from maatml.steps.workspace import Workspace


def draft_run(workspace: Workspace, tier: RunTier) -> Run:
    """Check the plan against the rows, and describe the run that it would make. Nothing is recorded."""
    compiled, plan = workspace.compiled, workspace.plan
    constant = _constant(workspace)
    _check_against_rows(workspace, tier, constant)
    shaping = [key for key in compiled.departures if shapes_weights(key)]
    return Run(
        run_id=new_run_id(),
        status="running",
        tier=tier,
        name=plan.name,
        version=plan.version,
        architecture=plan.architecture,
        seed=plan.training_at(tier).seed,
        started=now(),
        overrides=compiled.overrides,
        departures={dotted(key): value for key, value in compiled.leaves.items() if _is_under(key, shaping)},
        plan=plan.values(),
        plan_hash=compiled.hash,
        recipe=compiled.recipe(tier),
        task=StoredTask.of(compiled.task(tier)),
        reads_text=any(
            row.get(plan.dataset.request_field or "") for row in workspace.population("train").rows
        ),
        corpus_lock=workspace.corpus.digest,
        populations={name: population.digest for name, population in workspace.corpus.populations.items()},
        constant=constant,
        environment=describe_environment(workspace.folder, {}),
    )


def _is_under(key: tuple[str, ...], prefixes: Sequence[tuple[str, ...]]) -> bool:
    return any(key[: len(prefix)] == prefix for prefix in prefixes)


def _constant(workspace: Workspace) -> Constant:
    """What a predictor that knew nothing but the training targets would say."""
    kind, population = workspace.compiled.wiring.architecture.kind, workspace.population("train")
    targets = map(workspace.compiled.task().target, population.rows)
    if kind == "classification":
        counts = Counter(as_text(target) or "" for target in targets)
        return {label: count / len(population.rows) for label, count in sorted(counts.items())}
    if kind == "regression":
        return float(Scoring(workspace.compiled, population).numeric_targets().mean())
    return None


def _check_against_rows(workspace: Workspace, tier: RunTier, constant: Constant) -> None:
    """Refuse now what would otherwise come to light only after training."""
    compiled, plan, sizes = workspace.compiled, workspace.plan, workspace.corpus.populations
    problems: list[Problem] = []
    if isinstance(constant, dict) and len(constant) > 1:
        metrics = compiled.wiring.metrics("binary" if len(constant) == 2 else "multiclass")
        problems += metric_problems(plan, metrics, compiled.tree)
        if (label := as_text(plan.dataset.positive_label)) and (label not in constant or len(constant) > 2):
            message = f"'{label}' is not one of two labels: the training rows have {len(constant)}"
            fix = suggest(label, constant) if len(constant) == 2 else "Delete positive_label."
            problems.append(compiled.problem(("dataset", "positive_label"), message, fix))
    if plan.training_at(tier).select_by and not sizes["val"].rows:
        message = "select_by needs val rows, and there are none"
        problems.append(compiled.problem(("training", "select_by"), message))
    if problems:
        raise Refusal(*problems)
    if plan.evaluation.slices and sizes["test"].rows:
        Scoring(compiled, workspace.population("test")).check_slices()
