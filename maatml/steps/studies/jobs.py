"""One job of a study, in whichever process a launcher gives it: train what is left, evaluate, record."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from maatml.data.prepared import Population
from maatml.digests import digest_value
from maatml.errors import refuse
from maatml.plan.compiler import compile_plan
from maatml.progress import log
from maatml.records.corpus import CorpusLock
from maatml.records.files import locked
from maatml.records.output import Output
from maatml.records.reports import Report
from maatml.records.runs import Run, Runs
from maatml.steps.assessment import Assessment
from maatml.steps.evaluation import Occasion, conclude
from maatml.steps.training import cause_of, fit_run
from maatml.steps.verdicts.evidence import all_departures
from maatml.steps.workspace import Workspace

StudySplit = Literal["val", "test"]

_REQUEUED = -1
"""The code that submitit exits with once it has put a job back in the queue."""


@dataclass(frozen=True)
class Order:
    run_id: str
    overrides: tuple[str, ...]
    plan_hash: str


@dataclass
class Orders:
    """All that a job needs to run the plan compiled at the start. Calling it runs the job of that number."""

    folder: Path
    drafts: dict[Path, str]
    corpus: CorpusLock
    split: StudySplit
    jobs: dict[int, Order]
    workspaces: dict[int, Workspace] = field(default_factory=dict)
    """Those of the study's own process. They hold plugin code, so another process compiles its own."""
    populations: dict[str, Population] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"workspaces": {}}

    def __call__(self, number: int) -> None:
        output, run_id = Output(self.folder), self.jobs[number].run_id
        # A job of an earlier launch may still be queued or at work. Whichever comes second finds it done.
        with locked(job_lock(output, run_id)), redirect_stdout(sys.stderr):
            _recording_failure(Runs(output), run_id, lambda: self._carry_out(number))

    def _carry_out(self, number: int) -> None:
        workspace = self.workspaces.get(number) or self._workspace(self.jobs[number])
        run = workspace.runs.find(self.jobs[number].run_id)
        if run.status != "finished":
            run = fit_run(workspace, run)
        if standing_report(workspace, run, self.split) is None:
            conclude(Assessment(workspace, run, self.split), Occasion())

    def _workspace(self, order: Order) -> Workspace:
        compiled = compile_plan(self.folder, order.overrides, drafts=self.drafts)
        if compiled.hash != order.plan_hash:
            raise refuse("a plugin, prompt spec or schema was edited after the study began")
        workspace = Workspace(compiled, self.populations)
        workspace.corpus = self.corpus
        return workspace


def job_lock(output: Output, run_id: str) -> Path:
    return output.lock_of(f"job-{run_id}")


def standing_report(workspace: Workspace, run: Run, split: StudySplit) -> Report | None:
    """The Report that evaluating the run under this plan would only repeat."""
    compiled, evaluations = workspace.compiled, workspace.evaluations
    departures = all_departures(run, compiled)
    rows = workspace.corpus.populations[split].digest
    wanted = (run.weights_hash, rows, digest_value(compiled.measurement), None, departures)
    evidence = evaluations.evidence(run.run_id, run.tier) if split == "test" else None
    for report in (evidence, *map(Report.read, evaluations.history(run.run_id, split)[-1:])):
        it = report.subject if report and not report.edited else None
        if it and (it.weights, it.rows, it.settings_hash, it.limit, it.departures) == wanted:
            return report
    return None


def record_failure(runs: Runs, run_id: str, cause: str) -> None:
    """A run that has trained stays finished, whatever befalls its evaluation."""
    with runs.output.locked():
        run = runs.find(run_id)
        if run.error != cause:
            runs.update(run_id, status="finished" if run.status == "finished" else "failed", error=cause)
    log.warning("run %s failed: %s", run_id, cause)


def _recording_failure(runs: Runs, run_id: str, work: Callable[[], None]) -> None:
    # To Hydra every job succeeds: one that raised would cost the others their turn.
    try:
        work()
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and error.code == _REQUEUED:
            raise
        record_failure(runs, run_id, cause_of(error))
