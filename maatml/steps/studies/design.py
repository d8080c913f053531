"""The jobs of a study. Every plan is compiled and checked here, before any job starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from maatml.data.sources import ROLES
from maatml.digests import digest_value
from maatml.errors import Problem, Refusal, listing, refuse, suggest
from maatml.plan.compiled import Compiled
from maatml.plan.compiler import compile_plan, model_folder
from maatml.plan.effects import shapes_weights
from maatml.plan.schema import RunTier
from maatml.plan.sweeps import capture, check_size, combinations
from maatml.plan.tree import Key, differing_keys, dotted
from maatml.records.corpus import CorpusLock

_SEEDS = (("training", "seed"), ("smoke", "seed"))


@dataclass(frozen=True)
class StudyRequest:
    seeds: int | None = None
    multirun: bool = False
    smoke: bool = False
    rank_by: str | None = None


@dataclass(frozen=True)
class StudyJob:
    compiled: Compiled
    variant: int
    """Jobs that differ in nothing but their seed share it."""
    differs: dict[Key, Any]


@dataclass(frozen=True)
class Design:
    jobs: tuple[StudyJob, ...]
    drafts: dict[Path, str]
    """The texts that the plans were compiled from."""
    tier: RunTier
    is_sweep: bool
    metric: str

    @property
    def split(self) -> Literal["val", "test"]:
        """A sweep chooses, so it never sees test."""
        return "val" if self.is_sweep else "test"

    def fingerprint(self, job: StudyJob, corpus: CorpusLock) -> str:
        """What makes a run the answer to this job, whichever study asks and however it is launched."""
        compiled = job.compiled
        beyond_recipe = {dotted(key): value for key, value in job.differs.items() if not shapes_weights(key)}
        rows = [corpus.populations[name].digest for name in ("train", "val")]
        recipes = [compiled.recipe(self.tier), compiled.recipe()]
        return digest_value([self.tier, *recipes, compiled.plan.trainer.devices, beyond_recipe, *rows])


def design_study(folder: Path | str, overrides: Sequence[str], request: StudyRequest) -> Design:
    tier: RunTier = "smoke" if request.smoke else "production"
    if request.rank_by and not request.multirun:
        raise refuse("--rank-by orders a sweep, and a seed study has no order", fix="Add --multirun.")
    check_size(seeds := 1 if request.seeds is None else request.seeds)
    drafts = capture(model_folder(Path(folder)))
    lines = combinations(overrides, seeds) if request.multirun else [list(overrides)]
    plans = _compiled(folder, lines, drafts)
    _check_same_rows(plans)
    if request.seeds is not None:
        plans = _compiled(folder, _seeded(plans, request.seeds, tier), drafts)
    return Design(_jobs(plans, tier), drafts, tier, request.multirun, _metric(plans, request.rank_by, tier))


def _compiled(folder: Path | str, lines: list[list[str]], drafts: dict[Path, str]) -> list[Compiled]:
    """Each distinct plan, or the problems of them all."""
    plans: dict[str, Compiled] = {}
    problems: list[Problem] = []
    for line in lines:
        try:
            compiled = compile_plan(folder, line, drafts=drafts)
            plans.setdefault(compiled.hash, compiled)
        except Refusal as refusal:
            problems += refusal.problems
    if problems:
        raise Refusal(*dict.fromkeys(problems))
    return list(plans.values())


def _seeded(plans: list[Compiled], count: int, tier: RunTier) -> list[list[str]]:
    firsts = {compiled.plan.training_at(tier).seed for compiled in plans}
    if len(firsts) > 1:
        raise refuse("--seeds sets the seeds, so the sweep cannot vary them too", fix="Drop one of the two.")
    first = firsts.pop()
    return [
        [*compiled.overrides, f"{_seed_key(compiled, tier)}={seed}"]
        for compiled in plans
        for seed in range(first, first + count)
    ]


def _seed_key(compiled: Compiled, tier: RunTier) -> str:
    return "smoke.seed" if tier == "smoke" and compiled.tree.get("smoke", "seed") else "training.seed"


def _jobs(plans: list[Compiled], tier: RunTier) -> tuple[StudyJob, ...]:
    """One for each variant and seed. A production run is the same whatever `smoke` says."""
    keys = [
        key
        for key in differing_keys(*(compiled.leaves for compiled in plans))
        if key not in _SEEDS and (key[0] != "smoke" or tier == "smoke")
    ]
    variants: dict[str, int] = {}
    jobs: dict[tuple[int, int], StudyJob] = {}
    for compiled in plans:
        differs = {key: compiled.leaves.get(key) for key in keys}
        variant = variants.setdefault(digest_value(list(differs.values())), len(variants))
        jobs.setdefault((variant, compiled.plan.training_at(tier).seed), StudyJob(compiled, variant, differs))
    return tuple(jobs.values())


def _check_same_rows(plans: list[Compiled]) -> None:
    datasets = [compiled.plan.dataset for compiled in plans]
    settings = [it.split_settings() | {role: getattr(it, role) for role in ROLES} for it in datasets]
    if keys := differing_keys(*settings):
        swept = listing(f"dataset.{key}" for key in keys)
        message = f"a sweep ranks its runs on the same splits, and {swept} would change them"
        fix = "Prepare and train with each of those values by itself."
        raise Refusal(plans[0].problem(("dataset", keys[0]), message, fix))


def _metric(plans: list[Compiled], rank_by: str | None, tier: RunTier) -> str:
    """What the study is read by: the one asked for, else the plans' `select_by`, else their headline."""
    chosen = {compiled.plan.training_at(tier).select_by for compiled in plans}
    metric = rank_by or (chosen.pop() if len(chosen) == 1 else None) or plans[0].wiring.headline
    shared = set.intersection(*(set(compiled.wiring.metrics()) for compiled in plans))
    if metric not in shared:
        raise refuse(f"the runs cannot be ranked by '{metric}'", fix=suggest(metric, shared))
    return metric
