"""`quality_gate` in a model folder."""

import shutil
from pathlib import Path

import pytest

from maatml import steps
from tests.policies.tables import gated, statuses, stored, written
from tests.support import echo_folder, edit, maatml, scored_rows, write_rows

SURE = {"metric": {"accuracy": {"min_ci_lower": 0.85}}}


@pytest.fixture(scope="module")
def _trained(tmp_path_factory):
    folder = echo_folder(
        tmp_path_factory.mktemp("trained"), "slices: [site]", rest="quality_gate: rules.yaml"
    )
    write_rows(folder / "train.jsonl", scored_rows("train", 400))
    written(folder / "rules.yaml", SURE)
    return folder, steps.train(folder).run_id


@pytest.fixture
def evidence(_trained):
    """The working folder is a trained model, and this is where its Report on test goes."""
    shutil.copytree(_trained[0], Path(), dirs_exist_ok=True)
    return f"output/eval/{_trained[1]}.json"


def test_a_policy_alone_takes_a_run_to_its_export_and_is_judged_afresh(evidence):
    assert maatml("run", ".", "--json").json["export"]
    assert stored(evidence)["gates"]["policy"]["metric"] == SURE["metric"]
    maatml("ship-check", ".")
    gated(evidence, SURE, 0)

    edit(Path("rules.yaml"), "0.85", "0.92")
    assert "more rows" in maatml("ship-check", ".", code=1).out
    assert maatml("export", ".", code=None).code
    passage = maatml("run", ".", "--json", code=1).json
    assert not any(step["runs"] for step in passage["steps"])
    gated(evidence, SURE, 0)


def test_a_policy_and_the_gates_must_both_pass(evidence):
    edit(Path(), "slices: [site]", "gates: {accuracy: 0.999}")
    rules = maatml("evaluate", ".", "--gate", "--json", code=1).json["gates"]["rules"]
    assert [rule["status"] for rule in rules] == ["fail", "pass"]


@pytest.mark.parametrize(
    "override", ["quality_gate.min_samples=1", "policy=better_than_chance", "~quality_gate"]
)
def test_a_verdict_is_refused_under_an_override_of_the_policy(evidence, override):
    assert "cannot be overridden" in maatml("evaluate", ".", "--gate", override, code=2).err


def test_a_preset_is_a_config_group(evidence):
    edit(Path(), "quality_gate: rules.yaml", "defaults: [{policy: better_than_chance}]")
    assert maatml("plan", ".", "--json").json["plan"]["quality_gate"]["min_samples"] == 50


def test_a_mistake_in_the_policy_is_refused_with_its_line(evidence):
    written("rules.yaml", "metric:\n  acuracy: {min: 0.5}")
    refused = maatml("plan", ".", code=2).err
    assert "rules.yaml:2" in refused
    assert "Did you mean 'accuracy'?" in refused


def test_a_new_privacy_rule_has_train_audited_against_test(evidence):
    maatml("run", ".")
    written("rules.yaml", SURE | {"privacy": {"max_level": "moderate"}})
    assert "no privacy audit" in maatml("ship-check", ".", code=1).out
    maatml("run", ".")
    audit = stored(evidence)["privacy"]["audit"]
    assert (audit["members"], audit["others"], audit["level"]) == (400, 200, "low")
    maatml("evaluate", ".", "--blind")
    maatml("ship-check", ".")
    maatml("share", evidence, "--policy", written("release.yaml", {"enabled": True}), "--out", "shared.json")
    assert Path(evidence).stem not in Path("shared.json").read_text()
    assert set(statuses(gated("shared.json", SURE | {"privacy": {"require_audit": True}}, 0)).values()) == {
        "pass"
    }


def test_an_ungated_evaluation_supplies_the_audit_that_a_gated_one_lacked(evidence):
    maatml("evaluate", ".", "--gate")
    written("rules.yaml", SURE | {"privacy": {"max_level": "moderate"}})
    maatml("evaluate", ".")
    maatml("ship-check", ".")


def test_a_report_edited_into_a_pass_never_ships(evidence):
    edit(Path("rules.yaml"), "0.85", "0.99")
    maatml("evaluate", ".", "--gate", code=1)
    report = stored(evidence)
    report["intervals"]["accuracy"]["lower"] = 0.995
    written(evidence, report)
    assert "was changed" in maatml("ship-check", ".", code=1).out
    maatml("run", ".", code=1)


def test_ship_check_holds_a_policys_metrics_and_rules_to_the_baseline(evidence):
    good = Path(evidence).stem
    maatml("evaluate", ".")
    fair = steps.train(Path(), overrides=["training.column=fair", "training.seed=1"]).run_id
    maatml("evaluate", ".")
    written("rules.yaml", {"metric": {"accuracy": {"min_ci_lower": 0.6}}})
    maatml("ship-check", ".", good, fair)
    assert maatml("ship-check", ".", fair, good, "--json", code=1).json["delta"]["status"] == "fail"

    written("rules.yaml", {"comparison": {"min_improvement": 0.05, "require_confident": True}})
    assert maatml("export", ".", "--checkpoint", good, code=None).code
    maatml("ship-check", ".", fair, good, code=1)
    maatml("ship-check", ".", good, good, code=1)
    maatml("ship-check", ".", good, fair)
    maatml("export", ".", "--checkpoint", good)
    written("rules.yaml", {"baseline": {"allow_absolute_regression": 0.3}})
    maatml("ship-check", ".", fair, good)
