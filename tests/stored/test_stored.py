"""What earlier releases stored still opens, whole. Never edit a snapshot to make these pass."""

import json
import shutil
from pathlib import Path

import pytest

from maatml import steps
from tests.support import maatml

SNAPSHOTS = sorted(path.parent for path in Path(__file__).parent.glob("*/receipt.json"))
assert SNAPSHOTS


@pytest.fixture(params=SNAPSHOTS, ids=lambda path: path.name, autouse=True)
def _in_a_copy(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))


def test_the_output_folder_still_ships_and_remembers_its_spends():
    assert [run.spends for run in steps.runs("model").runs] == [2]
    assert not any(step.runs for step in steps.plan("model").steps[:3])
    maatml("audit", "model", "--recompute")
    assert steps.ship_check("model").ship
    assert "--force" in maatml("evaluate", "model", "--blind", code=2).err
    assert "**SHIP**" in Path(steps.report("model").path).read_text()


def test_the_export_gives_the_answers_that_it_gave():
    answers = steps.predict(next(Path().glob("model/output/export/*")), "model/blind.jsonl")
    stored = map(json.loads, Path("answers.jsonl").read_text().splitlines())
    assert answers == [it | {"score": pytest.approx(it["score"], abs=1e-5)} for it in stored]


def test_the_bundle_is_adopted():
    bundle = shutil.move(next(Path().glob("model/output/bundles/*.tar.gz")), ".")
    shutil.rmtree("model/output")
    assert steps.adopt("model", bundle).spends == 2
    assert steps.ship_check("model").ship


def test_the_receipt_is_judged_and_recomputed():
    assert steps.gate("receipt.json", "policy.yaml").passed
    maatml("audit", "receipt.json", "--recompute")


def test_the_cohort_expands_with_its_rows_frozen():
    frozen = json.loads(Path("cohort.json").read_bytes())["selection"]
    expanded = maatml(
        "cohort", "create", "traces.jsonl", "--expand-from", "cohort.json", "--out", "next.json", "--json"
    )
    assert {(it["id"], it["split"]) for it in frozen} <= {
        (it["id"], it["split"]) for it in expanded.json["selection"]
    }
    maatml("cohort", "review", "cohort.json")
