"""One model folder, taken through every command that makes a claim about it, in a team's order."""

import csv
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.support import edit, maatml

DIR = Path("detector")
OUTPUT = DIR / "output"


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """A candidate, and a baseline that hardly trained. Both have been evaluated on test."""
    monkeypatch.chdir(tmp_path)
    maatml("init", DIR, "--example", "detector")
    maatml("prepare", DIR)
    baseline = answer("train", DIR, "training.max_steps=5", "training.select_by=null")["run_id"]
    candidate = answer("train", DIR)["run_id"]
    for run in (baseline, candidate):
        maatml("evaluate", DIR, "--checkpoint", run, "--cache")
    return candidate, baseline


def test_floors_shipping_the_operating_point_the_blind_seeds_bundles_and_the_report(runs):
    candidate, baseline = runs
    derive_floors(candidate)
    check_shipping(candidate, baseline)
    choose_the_operating_point(candidate)
    spend_the_blind_rows(candidate)
    carry_elsewhere(candidate)
    floor_on_a_seed_study()
    write_the_report(candidate)


def answer(*words, code=0):
    return maatml(*words, "--json", code=code).json


def stored(path):
    return json.loads(path.read_text("utf-8"))


def evaluation():
    return answer("plan", DIR)["plan"]["evaluation"]


def spends(folder, run):
    return next(it["spends"] for it in answer("runs", folder)["runs"] if it["run_id"] == run)


def derive_floors(run):
    typed, report = (DIR / "model.yml").read_bytes(), stored(OUTPUT / f"eval/{run}.json")
    floors = answer("gates", "derive", DIR, "--run", run)["floors"]
    assert (DIR / "model.yml").read_bytes() == typed
    assert floors["recall"]["min"] <= report["intervals"]["recall"]["lower"] < floors["recall"]["min"] + 0.01
    assert floors["recall"]["cluster_by"] == "camera"

    maatml("gates", "derive", DIR, "--run", run, "--write")
    assert evaluation()["gates"]["recall"]["min"] == floors["recall"]["min"]
    assert "# {k}/{n} = ".format(**report["counts"]["recall"]) in (DIR / "model.yml").read_text("utf-8")
    version = stored(OUTPUT / "prepared/benchmark.json")["version"]
    assert evaluation()["gates_benchmark"] == report["extras"]["benchmark_version"] == version
    maatml("evaluate", DIR, "--checkpoint", run, "--gate", "--strict-population")


def check_shipping(candidate, baseline):
    verdict = answer("ship-check", DIR, candidate, baseline)
    assert all(verdict[part]["passed"] for part in ("absolute", "delta", "population"))
    assert "DO NOT SHIP" in maatml("ship-check", DIR, baseline, candidate, code=1).out

    edit(DIR, ', "camera:G25"]', "]")
    maatml("prepare", DIR)
    assert answer("evaluate", DIR, "--checkpoint", candidate, "--gate")["gates"]["population_mismatch"]
    maatml("evaluate", DIR, "--checkpoint", candidate, "--gate", "--strict-population", code=2)
    assert not answer("ship-check", DIR, candidate, baseline, code=1)["population"]["passed"]
    evidence = {path: path.read_bytes() for path in OUTPUT.glob("eval/*.json")}
    assert answer("ship-check", DIR, candidate, baseline, "--replay")["ship"]
    assert {path.name.partition(".")[0] for path in OUTPUT.glob("eval/replay/*")} == {candidate, baseline}
    assert {path: path.read_bytes() for path in OUTPUT.glob("eval/*.json")} == evidence

    edit(DIR, '"camera:G24"]', '"camera:G24", "camera:G25"]')
    maatml("prepare", DIR)


def choose_the_operating_point(run):
    low = "evaluation.alarm_threshold=0.05"
    report = answer("evaluate", DIR, "--checkpoint", run, "--split", "val", "--cache", "--set", low)
    assert report["extras"]["overrides"] == [low]
    for verdict in ("--gate", "--blind"):
        maatml("evaluate", DIR, "--checkpoint", run, verdict, "--set", low, code=2)
    maatml("operating-point", "derive", DIR, "--run", run, "--split", "test", code=2)

    sweep = answer("operating-point", "derive", DIR, "--run", run, "--split", "val")
    assert min(point["threshold"] for point in sweep["points"]) == 0.05
    assert sweep["chosen"]["interval"]["upper"] <= 0.5
    assert (evaluation()["alarm_threshold"], spends(DIR, run)) == (0.5, 0)

    maatml("operating-point", "derive", DIR, "--run", run, "--write", "--confirm-on-test")
    assert (evaluation()["alarm_threshold"], spends(DIR, run)) == (sweep["chosen"]["threshold"], 1)
    assert (
        f"cuts on val: recall {sweep['chosen']['metrics']['recall']:.3g}" in (DIR / "model.yml").read_text()
    )


def spend_the_blind_rows(run):
    maatml("evaluate", DIR, "--checkpoint", run, "--gate")
    report = answer("evaluate", DIR, "--checkpoint", run, "--blind")
    assert (report["rows"], report["gates"]["passed"]) == (160, True)
    assert "--force" in maatml("evaluate", DIR, "--checkpoint", run, "--blind", code=2).err
    maatml("evaluate", DIR, "--checkpoint", run, "--blind", "--force")
    assert spends(DIR, run) == 3


def carry_elsewhere(run):
    bundle = OUTPUT / f"bundles/{run}.maatml-run.tar.gz"
    maatml("runs", DIR, "--pack", run)
    with tarfile.open(bundle) as archive:
        names = archive.getnames()
        assert json.load(archive.extractfile("manifest.json"))["run"]["environment"]["python"]
    assert f"eval/{run}.json" in names
    assert any(name.startswith("eval/cache/") for name in names)

    there = shutil.copytree(DIR, Path("there"), ignore=shutil.ignore_patterns("output"))
    maatml("runs", there, "--adopt", bundle)
    maatml("runs", there, "--adopt", bundle, code=2)
    assert spends(there, run) == 3
    maatml("ship-check", there, run)
    export = there / answer("export", there, "--checkpoint", run)["path"]
    assert stored(export / "manifest.json")["corpus_lock"] == stored(OUTPUT / "prepared/corpus.lock.json")
    assert "| synthetic | 640 | CC0-1.0 |" in (export / "ATTRIBUTION.md").read_text("utf-8")


def floor_on_a_seed_study():
    runs = answer("train", DIR, "--seeds", 2, "training.select_by=null")["runs"]
    floors = answer("gates", "derive", DIR, "--seed-study", OUTPUT / f"seeds/{runs[0]}-x2.json")["floors"]
    own = [answer("gates", "derive", DIR, "--run", run)["floors"] for run in runs]
    assert floors["recall"]["min"] == min(it["recall"]["min"] for it in own)
    assert floors["false_alarms_per_hour"]["max"] == max(it["false_alarms_per_hour"]["max"] for it in own)


def write_the_report(run):
    maatml("report", DIR)
    page, report = (OUTPUT / "REPORT.md").read_bytes(), stored(OUTPUT / f"eval/{run}.json")
    counts = "{k}/{n}".format(**report["counts"]["recall"])
    assert all(words in page.decode() for words in (run, counts, "confirmation", "forced", "seed"))

    floor = evaluation()["gates"]["recall"]["min"]
    (DIR / "model.yml").unlink()
    maatml("report", DIR)
    assert (OUTPUT / "REPORT.md").read_bytes() == page
    maatml("report", DIR, "--format", "csv")
    with (OUTPUT / "REPORT.csv").open(encoding="utf-8-sig", newline="") as table:
        assert any({run, "recall", str(floor)} <= set(row) for row in csv.reader(table))
