"""Seeing a study's jobs through a launcher, so that a job which is killed takes no other with it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from maatml.progress import log
from maatml.records.files import is_held
from maatml.records.output import Output
from maatml.records.runs import Run, Runs
from maatml.steps.studies.jobs import Orders, job_lock, record_failure, standing_report
from maatml.steps.studies.launching import Launcher


def dispatch(launcher: Launcher, orders: Orders, logs: Path) -> None:
    """Launch every order. Afterwards each run is either done or says why not."""
    runs = Runs(Output(orders.folder))
    cause = _launch(launcher, orders, list(orders.jobs), logs)
    if cause and launcher.kind == "Joblib":
        _rescue(launcher, orders, logs)
    for run in _lost(orders).values():
        if not is_held(job_lock(runs.output, run.run_id)):
            record_failure(runs, run.run_id, f"its job ended without a result ({cause or 'no cause given'})")


def _rescue(launcher: Launcher, orders: Orders, logs: Path) -> None:
    """joblib ends every worker when one dies. Alone, the innocent resume, and the guilty dies again."""
    tried: set[int] = set()
    while lost := {number: run for number, run in _lost(orders).items() if number not in tried}:
        begun = [number for number, run in lost.items() if run.status != "queued"] or [min(lost)]
        for number in begun:
            _launch(launcher, orders, [number], logs)
        tried.update(begun)
        if waiting := [number for number in lost if number not in tried]:
            _launch(launcher, orders, waiting, logs)


def _launch(launcher: Launcher, orders: Orders, numbers: Sequence[int], logs: Path) -> str | None:
    """The kind of error that broke the launch, if one did."""
    with _worker(launcher, orders) as job:
        try:
            launcher.launch(job, numbers, logs)
        except Exception as error:
            # Past its first line, a launcher's error quotes the job's own output.
            first_line = str(error).strip().partition("\n")[0]
            log.warning("the %s launcher lost a job: %s", launcher.name, first_line)
            return type(error).__name__
    return None


def _worker(launcher: Launcher, orders: Orders) -> AbstractContextManager[Callable[[int], None]]:
    if launcher.kind != "Ray":
        return nullcontext(orders)
    from maatml.steps.studies.ray_workers import on_ray

    return on_ray(launcher.settings["ray"]["init"], orders)


def _lost(orders: Orders) -> dict[int, Run]:
    """The runs whose jobs recorded neither a Report nor a failure."""
    recorded = Runs(Output(orders.folder)).by_id()
    runs = {number: recorded[order.run_id] for number, order in orders.jobs.items()}
    return {
        number: run
        for number, run in runs.items()
        if not (run.error or standing_report(orders.workspaces[number], run, orders.split))
    }
