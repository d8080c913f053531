import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.records.files import locked
from maatml.records.ledger import Ledger
from maatml.records.output import Output
from maatml.records.runs import Runs
from maatml.records.studies import Spread, seed_studies
from tests.studies.folders import BY_SEED, accuracy, eventful_folder, recorded
from tests.support import echo_folder, edit, maatml, scored_rows, tamper, write_rows


def test_a_seed_study_records_its_spread_and_floors_follow_at_once(tmp_path):
    folder = eventful_folder(tmp_path / "Zürich ${x} 'a'", BY_SEED)
    study = maatml("train", folder, "--seeds", 2, "--json").json
    runs = recorded(folder)
    assert [(run.run_id, run.seed, run.overrides, run.study) for run in runs] == [
        (run_id, seed, (f"training.seed={seed}",), study["study_id"])
        for seed, run_id in enumerate(study["runs"])
    ]
    assert Path(study["study"]) == folder / "output" / "seeds" / f"{runs[0].run_id}-x2.json"
    good, fair = (accuracy(folder, "test", column) for column in ("good", "fair"))
    assert seed_studies(Output(folder))[0].metrics["accuracy"].model_dump() == {
        "values": (good, fair),
        "mean": pytest.approx((good + fair) / 2),
        "sd": pytest.approx((good - fair) / 2**0.5),
        "min": fair,
        "max": good,
    }
    assert Runs(Output(folder)).find().seed == 1, "the best on test must not be chosen"

    floor = maatml("gates", "derive", folder, "--seed-study", study["study"], "--json").json["floors"]
    weakest = maatml("gates", "derive", folder, "--run", runs[1].run_id, "--json").json["floors"]
    assert floor["accuracy"]["min"] == weakest["accuracy"]["min"] < fair
    assert floor["accuracy"]["runs"] == study["runs"]


def test_three_seeds_of_which_two_crash(tmp_path):
    event = """
        with (FOLDER / 'built').open('a') as built: built.write(str(seed))
        if seed != 1 and (FOLDER / 'broken').exists(): raise [KeyError('row train 3'), 0, SystemExit(1)][seed]
    """
    folder = eventful_folder(tmp_path, event)
    (folder / "broken").touch()
    failed = maatml("train", folder, "--seeds", 3, "--json", code=2)
    study = failed.json
    assert [(run.status, run.error) for run in recorded(folder)] == [
        ("failed", "KeyError"),
        ("finished", None),
        ("failed", "SystemExit"),
    ]
    assert "row train" not in failed.out + failed.err
    assert study["spread"]["metrics"]["accuracy"]["mean"] is None
    refused = maatml("gates", "derive", folder, "--seed-study", study["study"], "--write", code=2)
    assert "2 of the study's 3 seeds have no finished run here (0, 2)" in refused.err
    for survivor in ([], ["--run", study["runs"][1]]):
        assert "would flatter" in maatml("gates", "derive", folder, *survivor, code=2).err

    (folder / "broken").unlink()
    maatml("train", folder, "--resume", study["runs"][0])
    refused = maatml("train", folder, "--seeds", 3, "--resume", "latest", code=2)
    assert "give its command again" in refused.err
    again = maatml("train", folder, "--seeds", 3, "--json").json
    assert (again["runs"], again["study"], again["launched"]) == (study["runs"], study["study"], 2)
    assert (folder / "built").read_text() == "012" + "0" + "2"
    maatml("gates", "derive", folder, "--seed-study", Path(study["study"]).name)


def test_an_exploratory_study_leaves_the_real_spread_alone_and_gives_no_floor(tmp_path):
    folder = echo_folder(tmp_path)
    real = Path(maatml("train", folder, "--seeds", 2, "--json").json["study"])
    before = real.read_bytes()
    assert "gates derive" not in maatml("train", folder, "--seeds", 2, "evaluation.score_threshold=0.9").out
    assert real.read_bytes() == before
    (other,) = set(real.parent.glob("*.json")) - {real}
    refused = maatml("gates", "derive", folder, "--seed-study", other, code=2)
    assert "overrode evaluation.score_threshold" in refused.err


def test_a_run_records_the_overrides_of_the_launch_that_finished_it(tmp_path):
    folder = echo_folder(tmp_path)
    maatml("train", folder, "--seeds", 1, "--device", "cuda:99", code=2)
    maatml("train", folder, "--seeds", 1, "--device", "cpu")
    (run,) = recorded(folder)
    assert run.overrides == ("trainer.device=cpu", "training.seed=0")
    assert run.plan["trainer"]["device"] == "cpu"


def test_a_study_does_only_what_earlier_ones_left(tmp_path):
    folder = echo_folder(tmp_path)
    first = maatml("train", folder, "--seeds", 1, "--seed", 7, "--json").json
    second = maatml("train", folder, "--seeds", 2, "--seed", 7, "--json").json
    assert (second["runs"][0], second["launched"]) == (first["runs"][0], 1)
    assert "sd" in maatml("train", folder, "--seeds", 2, "--seed", 7).out
    assert [run.seed for run in recorded(folder)] == [7, 8]
    assert len(Ledger(Output(folder)).looks()) == 2

    write_rows(folder / "test2.jsonl", scored_rows("later", 60))
    edit(folder, "test.jsonl", "test2.jsonl")
    maatml("prepare", folder)
    jobs = maatml("plan", folder, "training.seed=7", "--seeds", 3, "--json").json["jobs"]
    assert [job["steps"] for job in jobs] == [["evaluate"], ["evaluate"], ["train", "evaluate"]]


def test_a_failed_evaluation_keeps_the_trained_run(tmp_path):
    folder = echo_folder(tmp_path)
    study = maatml("train", folder, "--seeds", 1, "training.column=absent", "--json", code=2).json
    assert recorded(folder)[0].status == "finished"
    assert study["spread"]["trials"][0]["status"] == "failed"
    assert "finite" in study["spread"]["trials"][0]["error"]


def test_a_smoke_study_varies_the_smoke_seed_and_gives_no_floor(tmp_path):
    folder = echo_folder(tmp_path, rest="smoke: {seed: 5, max_steps: 1}")
    study = maatml("train", folder, "--seeds", 2, "--smoke", "--json").json
    assert [(run.seed, run.tier) for run in recorded(folder)] == [(5, "smoke"), (6, "smoke")]
    assert "smoke run" in maatml("gates", "derive", folder, "--seed-study", study["study"], code=2).err


def test_one_study_cannot_run_twice_at_once(tmp_path):
    folder = echo_folder(tmp_path)
    study = maatml("train", folder, "--seeds", 1, "--json").json
    assert json.loads(Path(study["study"]).read_text())["schema_version"] == "seed-study/v1"
    with locked(Output(folder).lock_of(study["study_id"])):
        assert "running in another process" in maatml("train", folder, "--seeds", 1, code=2).err


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=12))
def test_a_spread_agrees_with_numpy_and_a_missing_seed_leaves_it_none(values):
    spread = Spread.of(values)
    expected = [np.mean(values), np.std(values, ddof=1), np.min(values), np.max(values)]
    assert [spread.mean, spread.sd, spread.min, spread.max] == pytest.approx(expected, abs=1e-6)
    assert Spread.of([*values, None]) == Spread(values=(*values, None))


def test_a_spread_takes_no_number_from_an_edited_report(tmp_path):
    folder = echo_folder(tmp_path)
    first = maatml("train", folder, "--seeds", 1, "--json").json
    for report in folder.glob("output/eval/*.json"):
        tamper(report)
    again = maatml("train", folder, "--seeds", 1, "--json").json
    assert (again["launched"], again["spread"]["metrics"]) == (1, first["spread"]["metrics"])
