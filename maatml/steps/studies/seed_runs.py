"""`gates derive --seed-study`: the runs that a spread stands for."""

from collections.abc import Collection
from pathlib import Path

from maatml.errors import listing, refuse
from maatml.records.output import LEADERBOARD, Output
from maatml.records.runs import Runs
from maatml.records.studies import SeedStudy, seed_studies
from maatml.steps.history import recorded_output


def seed_runs(folder: Path | str, spread: Path | str) -> list[str]:
    """Every run of a seed study. The file is named by its path, or by that from the folder or its seeds."""
    output = recorded_output(folder)
    places = (Path(spread), output.folder / spread, output.seeds / spread)
    path = next(filter(Path.is_file, places), places[0])
    if path.name == LEADERBOARD:
        fix = "Put the winner's settings into model.yml, and run `maatml train --seeds N`."
        raise refuse("a sweep is measured on val, so it supports no floor", file=path, fix=fix)
    study = SeedStudy.read(path)
    if study.departures:
        message = (
            f"the study overrode {listing(study.departures)}, so it is exploratory and supports no floor"
        )
        raise refuse(message, file=path, fix="Put the setting into model.yml, and run the study without it.")
    _check_finished(output, study, path)
    return [trial.run_id for trial in study.trials]


def check_no_survivors(output: Output, run_ids: Collection[str]) -> None:
    """Refuse floors from runs that are all that is left of a seed study."""
    for study in seed_studies(output):
        if {trial.run_id for trial in study.trials}.issuperset(run_ids):
            _check_finished(output, study, None)


def _check_finished(output: Output, study: SeedStudy, file: Path | None) -> None:
    # The records say how far each run got: one may have been resumed since the study was written.
    finished = {run.run_id for run in Runs(output).all() if run.status == "finished"}
    if missing := [trial.seed for trial in study.trials if trial.run_id not in finished]:
        raise refuse(
            f"{len(missing)} of the study's {len(study.trials)} seeds have no finished run here "
            f"({listing(missing)}), and a floor from the others alone would flatter",
            file=file,
            fix="Give the study's `maatml train --seeds` command again: it finishes what is missing.",
        )
