"""`train --seeds` and `train --multirun`: several runs of one folder, and what they show together."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from maatml.data.seen import keep_seen
from maatml.digests import digest_value
from maatml.errors import refuse, suggest
from maatml.plan.sweeps import split_launch
from maatml.progress import log
from maatml.records.base import now
from maatml.records.files import is_held, locked, staged_folder
from maatml.records.output import LEADERBOARD
from maatml.records.runs import SEEDS, SWEEP, Run
from maatml.records.studies import Study, spread_path
from maatml.steps.drafting import draft_run
from maatml.steps.studies.design import Design, StudyRequest, design_study
from maatml.steps.studies.dispatch import dispatch
from maatml.steps.studies.jobs import Order, Orders, job_lock, standing_report
from maatml.steps.studies.launching import Launcher, check_startable, choose_launcher
from maatml.steps.studies.standings import Standing, leaderboard_of, spread_of
from maatml.steps.workspace import Folder, Workspace


def train_study(
    folder: Folder,
    *,
    seeds: int | None = None,
    multirun: bool = False,
    smoke: bool = False,
    rank_by: str | None = None,
    overrides: Sequence[str] = (),
) -> Study:
    """Train and evaluate every job of a seed study or a sweep that an earlier study has not done."""
    of_plan, of_launch = split_launch(overrides)
    design = design_study(folder, of_plan, StudyRequest(seeds, multirun, smoke, rank_by))
    workspace = Workspace(design.jobs[0].compiled)
    workspace.runs.journal.check_ours()
    launcher = choose_launcher(workspace.folder, of_launch)
    check_startable(launcher)
    if not workspace.corpus.populations[design.split].rows:
        message = f"this study is measured on {design.split}, and the folder has no {design.split} rows"
        raise refuse(message, fix="See dataset.split_ratios.")
    study = _Study(design, workspace, launcher)
    lock = workspace.output.lock_of(study.id)
    if is_held(lock):
        raise refuse("this study is running in another process", fix="`maatml runs` shows how far it is.")
    with locked(lock):
        return study.run()


def earlier_runs(design: Design, workspace: Workspace) -> list[Run | None]:
    """For each job, the run that a study has made for it: finished with its weights, or yet to finish."""
    runs = [run for run in reversed(workspace.runs.all()) if run.job]
    return [
        next((run for run in runs if run.job == wanted and _is_usable(workspace, run)), None)
        for wanted in (design.fingerprint(job, workspace.corpus) for job in design.jobs)
    ]


def _is_usable(workspace: Workspace, run: Run) -> bool:
    return run.status != "finished" or not workspace.weights_fault(run)


@dataclass
class _Study:
    design: Design
    workspace: Workspace
    launcher: Launcher

    def __post_init__(self) -> None:
        design, workspace = self.design, self.workspace
        self.workspaces = [workspace.under(job.compiled) for job in design.jobs]
        self.fingerprints = [design.fingerprint(job, workspace.corpus) for job in design.jobs]
        self.id = (SWEEP if design.is_sweep else SEEDS) + digest_value(self.fingerprints)[:12]

    def run(self) -> Study:
        with locked(self.workspace.output.lock_of("enrolment")):
            run_ids = self._enrolled()
        standings = self._standings(run_ids)
        if due := {number: it for number, it in enumerate(standings) if it.report is None}:
            self._queue(list(due.values()))
            # Written now too, so that a study which is cut short is on record as unfinished.
            self._summary(self._standings(run_ids), len(due))
            log.info("Launching %d of %d jobs through %s", len(due), len(run_ids), self.launcher.name)
            dispatch(self.launcher, self._orders(due), self.workspace.output.study(self.id))
            standings = self._standings(run_ids)
        study = self._summary(standings, len(due))
        self._prefer(study, standings)
        return study

    def _enrolled(self) -> list[str]:
        """A run for each job. The new ones are all checked before any is recorded."""
        workspace, runs = self.workspace, earlier_runs(self.design, self.workspace)
        new = {number: self._drafted(number) for number, run in enumerate(runs) if run is None}
        if new:
            first, *others = (workspace.output.run(run.run_id) for run in new.values())
            keep_seen(workspace.folder, workspace.plan.dataset, first)
            for directory in others:
                with staged_folder(directory) as draft:
                    shutil.copytree(first, draft, dirs_exist_ok=True)
            workspace.runs.add(*new.values())
        return [(run or new[number]).run_id for number, run in enumerate(runs)]

    def _drafted(self, number: int) -> Run:
        workspace, metric = self.workspaces[number], self.design.metric
        run = draft_run(workspace, self.design.tier)
        if isinstance(run.constant, dict):
            known = workspace.compiled.wiring.metrics("binary" if len(run.constant) == 2 else "multiclass")
            if metric not in known:
                raise refuse(f"{len(run.constant)} labels have no '{metric}'", fix=suggest(metric, known))
        membership = {"study": self.id, "job": self.fingerprints[number], "launcher": self.launcher.recorded}
        return run.model_copy(update={"status": "queued", **membership})

    def _queue(self, due: Sequence[Standing]) -> None:
        """Clear what an earlier launch left on the runs, but for those that it is still at work on."""
        output = self.workspace.output
        with output.locked():
            recorded, changed = self.workspace.runs.by_id(), []
            for standing in due:
                run, compiled = recorded[standing.run.run_id], standing.job.compiled
                update: dict[str, object] = {"error": None}
                if run.status != "finished":
                    # The recipe is the same, but this launch may name another device or logger.
                    update |= {
                        "status": "queued",
                        "launcher": self.launcher.recorded,
                        "overrides": compiled.overrides,
                        "plan": compiled.plan.values(),
                        "plan_hash": compiled.hash,
                    }
                is_live = is_held(job_lock(output, run.run_id)) or is_held(output.training_lock(run.run_id))
                if not is_live and (queued := run.model_copy(update=update)) != run:
                    changed.append(queued)
            self.workspace.runs.add(*changed)

    def _orders(self, due: dict[int, Standing]) -> Orders:
        jobs = {
            number: Order(it.run.run_id, it.job.compiled.overrides, it.job.compiled.hash)
            for number, it in due.items()
        }
        design, workspace = self.design, self.workspace
        workspaces = {number: self.workspaces[number] for number in due}
        return Orders(workspace.folder, design.drafts, workspace.corpus, design.split, jobs, workspaces)

    def _standings(self, run_ids: Sequence[str]) -> list[Standing]:
        recorded = self.workspace.runs.by_id()
        return [
            Standing(job, recorded[run_id], standing_report(workspace, recorded[run_id], self.design.split))
            for job, workspace, run_id in zip(self.design.jobs, self.workspaces, run_ids, strict=True)
        ]

    def _summary(self, standings: Sequence[Standing], launched: int) -> Study:
        output, findings = self.workspace.output, (self.id, self.design, self.workspace.corpus, standings)
        runs = tuple(it.run.run_id for it in standings)
        spread = leaderboard = None
        if self.design.is_sweep:
            leaderboard = leaderboard_of(*findings)
            path = output.study(self.id) / LEADERBOARD
            leaderboard.write(path)
        else:
            spread = spread_of(*findings)
            path = spread_path(output, spread)
            spread.write(path)
        return Study(
            study=str(path),
            study_id=self.id,
            runs=runs,
            complete=all(it.report for it in standings),
            launched=launched,
            spread=spread,
            leaderboard=leaderboard,
        )

    def _prefer(self, study: Study, standings: Sequence[Standing]) -> None:
        """Settle `latest` in whatever order the jobs ended. Among seeds it is the last, never test's best."""
        last_seed = next((it.run.run_id for it in reversed(standings) if it.report), None)
        if run_id := (study.leaderboard.best if study.leaderboard else last_seed):
            self.workspace.runs.update(run_id, preferred=now())
