"""`plan --multirun` and `plan --seeds`: a study's jobs, and what each has left to do."""

from collections.abc import Sequence
from typing import Literal

from maatml.data.prepared import staleness
from maatml.plan.sweeps import split_launch
from maatml.plan.tree import dotted
from maatml.records.runs import Run
from maatml.records.studies import PlannedJob, PlannedStudy
from maatml.steps.studies.design import Design, StudyJob, StudyRequest, design_study
from maatml.steps.studies.jobs import standing_report
from maatml.steps.studies.launching import choose_launcher
from maatml.steps.studies.training import earlier_runs
from maatml.steps.workspace import Folder, Workspace


def plan_study(
    folder: Folder,
    *,
    seeds: int | None = None,
    multirun: bool = False,
    smoke: bool = False,
    overrides: Sequence[str] = (),
) -> PlannedStudy:
    """Every plan that `train_study` would run. It writes nothing."""
    of_plan, of_launch = split_launch(overrides)
    design = design_study(folder, of_plan, StudyRequest(seeds, multirun, smoke))
    workspace = Workspace(design.jobs[0].compiled)
    is_stale = staleness(workspace.folder, workspace.plan.dataset)
    runs = [None for _ in design.jobs] if is_stale else earlier_runs(design, workspace)
    return PlannedStudy(
        launcher=choose_launcher(workspace.folder, of_launch).name,
        split=design.split,
        metric=design.metric,
        jobs=tuple(_planned(design, workspace, *pair) for pair in zip(design.jobs, runs, strict=True)),
    )


def _planned(design: Design, workspace: Workspace, job: StudyJob, run: Run | None) -> PlannedJob:
    compiled = job.compiled
    steps: tuple[Literal["train", "resume", "evaluate"], ...]
    if run is None or run.status != "finished":
        steps = ("resume" if run else "train", "evaluate")
    else:
        steps = () if standing_report(workspace.under(compiled), run, design.split) else ("evaluate",)
    return PlannedJob(
        overrides=compiled.overrides,
        hash=compiled.hash,
        plan=compiled.plan.values(),
        differs={dotted(key): value for key, value in job.differs.items()},
        seed=compiled.plan.training_at(design.tier).seed,
        run_id=run.run_id if run else None,
        steps=steps,
    )
