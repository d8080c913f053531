"""`gates derive --seed-study`: the runs that a spread stands for."""

from pathlib import Path

from maatml.errors import listing, refuse
from maatml.records.runs import Runs
from maatml.records.studies import SeedStudy
from maatml.steps.history import recorded_output


def seed_runs(folder: Path | str, spread: Path | str) -> list[str]:
    """Every run of a seed study. The file is named by its path, or by that from the folder or its seeds."""
    output = recorded_output(folder)
    places = (Path(spread), output.folder / spread, output.seeds / spread)
    path = next(filter(Path.is_file, places), places[0])
    if path.name == "leaderboard.json":
        fix = "Put the winner's settings into model.yml, and run `maatml train --seeds N`."
        raise refuse("a sweep is measured on val, so it supports no floor", file=path, fix=fix)
    study = SeedStudy.read(path)
    if study.departures:
        message = (
            f"the study overrode {listing(study.departures)}, so it is exploratory and supports no floor"
        )
        raise refuse(message, file=path, fix="Put the setting into model.yml, and run the study without it.")
    # The records say how far each run got: one may have been resumed since the file was written.
    trials, recorded = study.trials, Runs(output).by_id()
    finished = {run_id for run_id, run in recorded.items() if run.status == "finished"}
    if missing := [it.seed for it in trials if it.run_id not in finished]:
        raise refuse(
            f"{len(missing)} of its {len(trials)} seeds have no finished run here ({listing(missing)}), "
            "and a floor from the others alone would flatter",
            file=path,
            fix="Give the study's `maatml train --seeds` command again: it finishes what is missing.",
        )
    return [trial.run_id for trial in trials]
