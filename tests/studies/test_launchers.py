import gzip
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from tempfile import TemporaryDirectory

import pytest

from maatml.measure.storage import load_outcomes
from maatml.plan.compiler import compile_plan
from maatml.records.evaluations import Evaluations
from maatml.records.ledger import Ledger
from maatml.records.output import Output
from maatml.steps.studies import training as studying
from maatml.steps.studies.job_inputs import pack_inputs, unpack_inputs
from maatml.steps.studies.launching import choose_launcher
from tests.studies.folders import BY_SEED, eventful_folder, extend_plugin, recorded
from tests.support import echo_folder, edit, maatml

# While its file exists, a worker dies as it compiles seed 0, with no chance to record anything.
KILLS_A_WORKER = """
    import pydantic

    @register_architecture("echo", kind="classification", training=type("Fatal", (EchoTraining,), {{
        "check": pydantic.model_validator(mode="after")(lambda it: _die(it.seed) or it)
    }}))
    def fatal(task, rows):
        return eventful(task, rows)

    def _die(seed):
        import sys
        if seed == 0 and "maatml.cli" not in sys.modules and os.path.exists({marker!r}):
            os.kill(os.getpid(), 9)
"""


def records(folder):
    """All that a study leaves, but for ids, times and machines."""
    output, found = Output(folder), []
    for run in recorded(folder):
        report = Evaluations(output).evidence(run.run_id, run.tier)
        looks = [look.kind for look in Ledger(output).looks() if look.run_id == run.run_id]
        kept = run.model_dump(exclude={"run_id", "started", "finished", "seconds", "environment"})
        measured = report and report.model_dump(include={"metrics", "intervals", "outcomes", "gates"})
        found.append(kept | {"launcher": None, "preferred": None, "report": measured, "looks": looks})
    return found


@pytest.fixture(scope="module")
def basic(tmp_path_factory):
    """A folder to copy, and its records on the basic launcher."""
    root = tmp_path_factory.mktemp("launchers")
    folder = eventful_folder(root / "model", BY_SEED)
    extend_plugin(folder, KILLS_A_WORKER.format(marker=str(root / "fatal")))
    shutil.copytree(folder, root / "basic")
    maatml("train", root / "basic", "--seeds", 3)
    (root / "fatal").touch()
    return folder, records(root / "basic")


def check_one_job_was_lost(folder, expected, launcher):
    """The killed job costs no other, and the same command then gives the records of the basic launcher."""
    killed, *others = recorded(folder)
    assert (killed.status, killed.error[:30]) == ("failed", "its job ended without a result")
    assert {run.launcher[0] for run in others} == {f"hydra/launcher={launcher}"}
    assert records(folder)[1:] == expected[1:]
    assert maatml("train", folder, "--seeds", 3, "--json").json["launched"] == 1
    assert records(folder) == expected


def test_joblib(basic, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    from joblib.externals.loky import get_reusable_executor

    folder = shutil.copytree(basic[0], tmp_path / "copy")
    maatml("train", folder, "--seeds", 3, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", code=2)
    get_reusable_executor().shutdown()
    check_one_job_was_lost(folder, basic[1], "joblib")


def test_submitit_local(basic, tmp_path, monkeypatch):
    submitit = pytest.importorskip("submitit")
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)
    folder = shutil.copytree(basic[0], tmp_path / "copy")
    maatml("train", folder, "--seeds", 3, "hydra/launcher=submitit_local", code=2)
    check_one_job_was_lost(folder, basic[1], "submitit_local")


def test_ray(basic, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_ray_launcher")
    # Ray asks cloud metadata addresses about the machine, so it starts only where there is just loopback.
    apart = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    apart += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("no loopback-only network namespace can be made here")
    folder = shutil.copytree(basic[0], tmp_path / "copy")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}\n")
    quiet = {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with TemporaryDirectory() as short:  # The path of a socket is limited in length.
        init = {"address": "local", "include_dashboard": "false", "_node_ip_address": "127.0.0.1"}
        init |= {"num_cpus": 1, "object_store_memory": 100_000_000, "_temp_dir": short}
        command = [sys.executable, "-m", "maatml", "train", folder, "--seeds", "3", "--json"]
        command += ["hydra/launcher=ray", *(f"hydra.launcher.ray.init.{k}={v}" for k, v in init.items())]
        done = subprocess.run([*apart, *command], env=os.environ | quiet, capture_output=True, timeout=300)
    assert done.returncode == 2, done.stderr.decode()
    assert len(json.loads(done.stdout)["runs"]) == 3
    assert not list(folder.glob("output/.locks/cache-*")), "a worker used the study's own folder"
    check_one_job_was_lost(folder, basic[1], "ray")


def test_ray_is_never_started_unasked(tmp_path, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_ray_launcher")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr(studying, "dispatch", lambda *_: pytest.fail("it was launched"))
    refused = maatml("train", echo_folder(tmp_path), "--seeds", 2, "hydra/launcher=ray", code=2)
    assert "Ray needs the address of a cluster" in refused.err


def test_a_job_in_another_process_runs_the_plan_of_the_start_or_none(tmp_path, monkeypatch):
    def elsewhere(launcher, orders, logs):
        sent = pickle.loads(pickle.dumps(orders))
        (folder / "model.yml").write_text("name: [")
        sent(0)
        extend_plugin(folder, "# edited")
        sent(1)

    folder = echo_folder(tmp_path, rest="training: {max_steps: 3}")
    monkeypatch.setattr(studying, "dispatch", elsewhere)
    maatml("train", folder, "--seeds", 2, code=2)
    first, second = recorded(folder)
    assert (first.status, first.steps, second.status) == ("finished", 3, "failed")
    assert "edited after the study began" in second.error


def test_a_job_in_another_process_refuses_rows_that_were_prepared_anew(tmp_path, monkeypatch):
    def elsewhere(launcher, orders, logs):
        edit(folder / "train.jsonl", "row train 3", "another row")
        maatml("prepare", folder)
        pickle.loads(pickle.dumps(orders))(0)

    folder = echo_folder(tmp_path)
    monkeypatch.setattr(studying, "dispatch", elsewhere)
    assert "prepared anew" in maatml("train", folder, "--seeds", 1, code=2).out


def test_a_worker_gets_its_plugin_from_outside_the_folder_and_no_row_it_must_not_see(tmp_path, monkeypatch):
    def elsewhere(launcher, orders, logs):
        unpacked.append(unpack_inputs(orders, pack_inputs(orders, tmp_path / "sent"), tmp_path / "worker"))

    folder, unpacked = echo_folder(tmp_path / "models" / "echo"), []
    (folder / "echo.py").rename(tmp_path / "models" / "shared.py")
    edit(folder, "./echo.py", "../shared.py")
    monkeypatch.setattr(studying, "dispatch", elsewhere)
    maatml("train", folder, "-m", "training.column=good,fair", code=2)
    orders, sent = unpacked[0], gzip.decompress((tmp_path / "sent").read_bytes())
    shutil.rmtree(tmp_path / "models")
    assert compile_plan(orders.folder, orders.jobs[1].overrides).hash == orders.jobs[1].plan_hash
    assert [f"row {name} 1".encode() in sent for name in ("train", "val", "test", "blind")] == [1, 1, 0, 0]


def test_two_seeds_on_two_processes_each(tmp_path):
    folder = eventful_folder(tmp_path, "with (FOLDER / 'ranks').open('a') as ranks: ranks.write(str(seed))")
    counting = """
        @register_predictor("echo")
        class Counting(Echo):
            def predict(self, rows, decoding):
                with (FOLDER / "scored").open("a") as scored:
                    scored.writelines(row["sample_id"] + "\\n" for row in rows)
                return super().predict(rows, decoding)
    """
    extend_plugin(folder, counting)
    maatml("train", folder, "--seeds", 2, "trainer.devices=2", "--device", "cpu")
    runs, evaluations = recorded(folder), Evaluations(Output(folder))
    ids = [f"test{number:04}" for number in range(200)]
    assert (folder / "ranks").read_text() == "0011"
    assert sorted(path.name for path in folder.glob("output/runs/*")) == sorted(run.run_id for run in runs)
    assert [run.seed for run in runs] == [0, 1]
    assert (folder / "scored").read_text().split() == ids * 2
    for run in runs:
        outcomes = evaluations.evidence(run.run_id, run.tier).outcomes
        assert list(load_outcomes(evaluations.outcomes, outcomes).ids) == ids


# The forms that the sbatch(1) manual of Slurm 22.05 gives for these options.
SBATCH = {
    "account": r"\S+",
    "array": r"\d+-\d+(%\d+)?",
    "cpus-per-task": r"\d+",
    "error": r"/([^%]|%[AajNu])+",
    "gpus-per-node": r"(\w+:)?\d+",
    "job-name": r"\S+",
    "mem-per-cpu": r"\d+[KMGT]?",
    "nodes": r"\d+",
    "ntasks-per-node": r"\d+",
    "open-mode": "append|truncate",
    "output": r"/([^%]|%[AajNu])+",
    "partition": r"\S+",
    "signal": r"(B:)?\w+(@\d+)?",
    "time": r"\d+",
    "wckey": r"\S+",
}


def test_the_slurm_script_keeps_to_the_manual_and_a_rejection_is_reported(tmp_path, monkeypatch):
    pytest.importorskip("submitit")
    folder, programs = echo_folder(tmp_path / "model"), tmp_path / "bin"
    (folder / "conf/hydra/launcher").mkdir(parents=True)
    option = "defaults: [submitit_slurm]\npartition: gpu\naccount: ml\nmem_per_cpu: 4G\ntimeout_min: 90\n"
    (folder / "conf/hydra/launcher/cluster.yaml").write_text(option)
    programs.mkdir()
    for name in ("sbatch", "srun"):
        (programs / name).write_text(
            f'#!/bin/sh\ncp "$1" {tmp_path}/script\necho "queue closed" >&2\nexit 1\n'
        )
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    command = ["train", folder, "--seeds", 3, "trainer.devices=2", "hydra/launcher=cluster"]
    command += ["hydra.launcher.gpus_per_node=2", "hydra.launcher.cpus_per_task=8"]
    assert "one task on one node" in maatml(*command, "hydra.launcher.tasks_per_node=2", code=2).err
    assert "queue closed" in maatml(*command, code=2).err
    assert [run.status for run in recorded(folder)] == ["failed"] * 3

    script = (tmp_path / "script").read_text()
    options = dict(re.findall(r"^#SBATCH --([\w-]+)=(.*)$", script, re.M))
    assert len(options) == script.count("#SBATCH")
    assert all(re.fullmatch(SBATCH[name], value) for name, value in options.items()), options
    asked = {"array": "0-2%3", "partition": "gpu", "time": "90", "gpus-per-node": "2", "ntasks-per-node": "1"}
    assert asked.items() <= options.items()
    assert options["output"].startswith(str(folder / "output" / "studies"))
    subprocess.run(["bash", "-n", tmp_path / "script"], check=True)


def test_no_credential_for_a_launcher_is_recorded(tmp_path):
    launcher = choose_launcher(tmp_path, ["hydra/launcher=basic", "+hydra.job.env_set.HF_KEY=hunter2"])
    assert launcher.recorded == ("hydra/launcher=basic", "+hydra.job.env_set.HF_KEY=(withheld)")


def test_a_study_leaves_the_hydra_app_that_calls_it_alone(tmp_path):
    from hydra import compose, initialize
    from hydra.core.hydra_config import HydraConfig
    from hydra.core.utils import JobRuntime

    with initialize(version_base="1.3", job_name="theirs"):
        assert studying.train_study(echo_folder(tmp_path), seeds=1).complete
        assert compose(overrides=["+a=1"]) == {"a": 1}
        assert (JobRuntime().get("name"), HydraConfig.initialized()) == ("theirs", False)
