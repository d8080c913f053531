import os
import subprocess
import sys
from pathlib import Path

from maatml import steps
from maatml.records.ledger import Ledger
from maatml.records.output import Output
from tests.support import echo_folder, maatml

ROOT = Path(__file__).parents[2]


def test_a_kill_or_a_full_disk_leaves_the_old_state_or_the_new(tmp_path):
    """MAATML_FAULT_POINTS=1000 breaks every command at every write, rather than at a few spread over it."""
    command = [
        sys.executable,
        "-m",
        "tests.faults.trials",
        tmp_path,
        os.environ.get("MAATML_FAULT_POINTS", "6"),
    ]
    finished = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True
    )
    assert finished.returncode == 0, f"{finished.stdout[-200:]}\n{finished.stderr[-4000:]}"


def test_commands_at_once_in_one_folder_lose_nothing(tmp_path):
    folder = echo_folder(tmp_path)
    run_id = steps.run(folder).run_id
    commands = [
        *[["evaluate", "--run", run_id, "--gate"], ["evaluate", "--run", run_id, "--blind"]] * 2,
        *[["ship-check", run_id], ["export", "--run", run_id], ["prepare"]] * 2,
        ["train", "--seed", "1"],
        ["train", "--seed", "2"],
        ["report"],
    ]
    started = [
        subprocess.Popen(
            [sys.executable, "-m", "maatml", name, folder, *words],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for name, *words in commands
    ]
    refusals = [errors for process in started if (errors := process.communicate()[1]) and process.returncode]
    # While one blind has been spent and has no result yet, nothing ships.
    assert sum("--force" in refusal for refusal in refusals) == 1
    assert all("--force" in refusal or "has no Report" in refusal for refusal in refusals), refusals
    assert [run.status for run in steps.runs(folder).runs] == ["finished"] * 3
    assert sorted(look.kind for look in Ledger(Output(folder)).looks()) == ["blind", "look", "look", "look"]
    assert len(list(folder.glob(f"output/eval/{run_id}.test.*.json"))) == 3
    assert len((folder / "output/verdicts.jsonl").read_text().splitlines()) == 2
    maatml("audit", folder, "--recompute")
    maatml("ship-check", folder, run_id)
