"""`run EVAL.yaml`, `score` and `gate`: their files, exit codes and refusals."""

import hashlib
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from maatml.plan.policy_files import presets, read_policy
from tests.policies.tables import gated, off_by, right_on, scored, stored, written
from tests.support import edit, maatml

EVALUATION, RECEIPT = "configs/tabular_eval.yaml", "reports/tabular_demo_receipt.json"
POLICY = "examples/quality_policy.yaml"
LENIENT = {"metric": {"rmse": {"max": 9}}}


@pytest.fixture
def example():
    maatml("init", ".", "--example", "tabular")


@pytest.mark.usefixtures("example")
class TestTheExample:
    def test_runs_and_gates_without_touching_the_receipt(self):
        maatml("run", EVALUATION)
        before = Path(RECEIPT).read_bytes()
        maatml("gate", RECEIPT, "--policy", POLICY, "--out", "reports/quality_decision.json")
        assert Path(RECEIPT).read_bytes() == before
        decision, recorded = stored("reports/quality_decision.json"), stored(RECEIPT)["gates"]
        assert decision["source"]["sha256"] == hashlib.sha256(before).hexdigest()
        assert (decision["rules"], decision["policy"]) == (recorded["rules"], recorded["policy"])
        assert decision["policy"]["slices"]["worst_rmse_max"] == 0.45
        page = Path(RECEIPT).with_suffix(".md").read_text()
        assert len(decision["rules"]) == 7
        assert all(rule["name"] in page for rule in decision["rules"])

    @pytest.mark.parametrize(
        ("change", "status", "code"),
        [
            (("max: 0.30", "max: 0.10"), "fail", 1),
            (("min_samples: 20", "min_samples: 900"), "investigate", 2),
        ],
    )
    def test_keeps_its_receipt_whatever_the_verdict(self, change, status, code):
        edit(Path(POLICY), *change)
        maatml("run", EVALUATION, code=code)
        assert stored(RECEIPT)["gates"]["status"] == status
        assert status.upper() in Path(RECEIPT).with_suffix(".md").read_text()

    def test_takes_no_policy_a_preset_or_an_inline_one(self):
        assert maatml("run", EVALUATION, "~quality_gate", "--json").json["gates"] is None
        rules = maatml("run", EVALUATION, "policy=confident_improvement", "--json").json["gates"]["rules"]
        assert rules[-1]["name"] == "comparison.improvement"
        assert "cannot be overridden" in maatml("run", EVALUATION, "quality_gate.min_samples=1", code=2).err
        edit(Path(EVALUATION), f"../{POLICY}", "{metric: {mae: {max: 0.01}}}")
        maatml("run", EVALUATION, code=1)

    def test_finds_paths_from_the_working_folder_too_but_never_guesses(self):
        edit(Path(EVALUATION), "../data/", "data/")
        maatml("run", EVALUATION)
        Path("configs/data").mkdir()
        off_by([0.1] * 30, "configs/data/predictions.csv")
        assert "could be" in maatml("run", EVALUATION, code=2).err

    @pytest.mark.parametrize(
        ("file", "change", "message"),
        [
            (POLICY, ("  rmse:", "  rsme:"), "quality_policy.yaml:5"),
            (POLICY, ("max: 0.30", "max:"), "rmse.max is blank"),
            (POLICY, ("column: site", "column: sight"), "'sight' is not sliced by"),
            (EVALUATION, ("slice_columns", "slice_colums"), "Did you mean 'slice_columns'?"),
            (EVALUATION, (f"../{POLICY}", ""), "no rule"),
            (EVALUATION, ("[site]", "[site"), "not valid YAML"),
            (EVALUATION, ("release:", "task: a\ntask: b\nrelease:"), "task"),
            (EVALUATION, ("release:", "privacy: {epsilon: 1}\nrelease:"), "add no noise"),
            ("data/predictions.csv", ("S0001", "S0000"), "lines 2 and 3"),
        ],
    )
    def test_leaves_no_earlier_pass_when_it_is_refused(self, file, change, message):
        maatml("run", EVALUATION)
        edit(Path(file), *change)
        assert message in maatml("run", EVALUATION, code=2).err
        assert not Path(RECEIPT).exists()
        assert stored(f"{RECEIPT}.stale")["gates"]["passed"]

    @pytest.mark.parametrize("override", ["not an override", "~nothing", "quality_gate.min_samples=1"])
    def test_leaves_no_earlier_pass_after_a_bad_override(self, override):
        maatml("run", EVALUATION, "report.json=mine.json")
        maatml("run", EVALUATION, "report.json=mine.json", override, code=2)
        assert sorted(path.name for path in Path().glob("mine.*")) == ["mine.json.stale", "mine.md.stale"]

    @pytest.mark.parametrize(
        ("kind", "file"),
        [("policy", POLICY), ("release", "examples/release_policy.yaml"), ("evaluation", EVALUATION)],
    )
    def test_meets_the_schema_that_editors_get(self, kind, file):
        schema, document = maatml("schema", "--of", kind).json, YAML(typ="safe").load(Path(file))
        jsonschema.validate(document, schema)
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(document | {"slices": {"wrost_rmse_max": 1}}, schema)

    def test_imports_no_torch(self):
        program = "from maatml.cli import main; import sys; main(sys.argv[1:]); print(list(sys.modules))"
        printed = subprocess.check_output([sys.executable, "-c", program, "run", EVALUATION], text=True)
        assert "PASS" in printed
        assert "'torch'" not in printed


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("", "no rule"),
        ("schema_version: quality-policy/v1\nprivacy: {require_audit: false}", "no rule"),
        ("schema_version: quality-policy/v2\nmin_samples: 1", "schema_version"),
        ("metrics:\n  rmse: {max: 1}", "Did you mean 'metric'?"),
        ("metric:\n  rmse: {maximum: 1}", "policy.yaml:2"),
        ("metric:\n  rmse: {}", "needs min, max"),
        ("metric:\n  rmse: {max: .nan}", "number"),
        ("metric:\n  rmse:\n    max: 0,3", "must be a number"),
        ("metric:\n  rmse: {min: 2, max_ci_upper: 1}", "nothing could pass"),
        ("metric:\n  false_positive_rate: {max: 5}", "is a rate"),
        ("min_samples: 1\nslices:\n  wrost_rmse_max: 1", "policy.yaml:3: slices.wrost_rmse_max: unknown key"),
        ("slices:\n  critical:\n    external: {metric: rmse, max: 1}", "column is required"),
        ("metric:\n  rmse:\n    min: 0\n    max:\n", "policy.yaml:4: metric.rmse.max is blank"),
        ("min_samples: 1\nprivacy:\n  max_level:", "privacy.max_level is blank"),
        ("baseline: {metric: rmse}", "needs allow_"),
        ("baseline: {allow_absolute_regression: -1}", "greater than or equal to 0"),
        ("min_samples: 1\nmin_samples: 2", "lines 1 and 2"),
    ],
)
def test_an_invalid_policy_is_refused_and_leaves_no_earlier_pass(policy, message):
    report = scored(off_by([0.1] * 30))
    gated(report, LENIENT, 0, "--out", "decision.json")
    refused = maatml(
        "gate", report, "--policy", written("policy.yaml", policy), "--out", "decision.json", code=2
    )
    assert message in refused.err
    assert not Path("decision.json").exists()


@pytest.mark.parametrize("limit", [0.5, 0.01])
def test_an_edited_report_is_not_judged(limit):
    report = stored(scored(off_by([0.9] * 30)))
    report["metrics"]["rmse"] = 0.1
    rules = gated(
        written("report.json", report), {"metric": {"rmse": {"max": limit}}}, 2, "--out", "out.json"
    )
    assert list(rules) == ["source.integrity"]
    assert stored("out.json")["status"] == "investigate"


def test_a_report_survives_reformatting_but_not_losing_its_checksum():
    report = stored(scored(off_by([0.1] * 30)))
    gated(written("report.json", dict(reversed(report.items()))), LENIENT, 0)
    del report["checksum"]
    gated(written("report.json", report), LENIENT, 2)


@pytest.mark.parametrize("content", ["", "{}", "[1]", '{"rows": NaN}', "[" * 5000])
def test_what_is_no_report_is_refused(content):
    maatml("gate", written("report.json", content), "--policy", "no_regression", code=2)


def test_no_answer_replaces_an_input():
    report, policy = scored(off_by([0.1] * 30)), written("policy.yaml", LENIENT)
    before = {name: Path(name).read_bytes() for name in (report, policy, "table.csv")}
    for out in (report, f"./{policy}"):
        maatml("gate", report, "--policy", policy, "--out", out, code=2)
    maatml("score", "table.csv", "--out", "table.csv", code=2)
    maatml("score", "table.csv", "report.markdown=table.csv", code=2)
    assert {name: Path(name).read_bytes() for name in before} == before


def test_presets_are_valid_and_found_by_name():
    assert all(read_policy(name) for name in presets())
    maatml("score", right_on([True] * 60), "--policy", "better_than_chance")
    maatml("score", right_on([False] * 60), "--policy", "better_than_chance", code=1)
    assert "no_regression" in maatml("gate", "report.json", "--policy", "strict", code=2).err


def test_a_slice_name_stays_text_in_markdown():
    path = off_by([0.1] * 30, site=["<script>|=1+1"] * 30)
    maatml("score", path, "--slice", "site", "report.markdown=page.md")
    assert r"&lt;script>\|=1+1" in Path("page.md").read_text()


def test_a_limit_may_be_unset_in_so_many_words():
    gated(scored(off_by([0.1] * 30)), {"metric": {"rmse": {"min": None, "max": 1}}}, 0)


@pytest.mark.parametrize("override", ["report.json=other.json", "~quality_gate", "policy=no_regression"])
def test_an_override_never_undoes_an_option(override):
    path, options = off_by([0.1] * 30), ["--policy", written("policy.yaml", LENIENT)]
    report = scored(path, *options)
    assert "already given" in maatml("score", path, *options, "--out", report, override, code=2).err
    assert not Path(report).exists()


@pytest.mark.parametrize("option", ["--policy", "--group-by", "--task"])
def test_a_blank_option_is_refused_and_leaves_no_earlier_answer(option):
    Path("table.csv").write_text("sample_id,target,prediction\na,1.5,1.2\nb,2.5,2.9\nc,3.5,3.1\n")
    maatml("score", "table.csv", "--out", "receipt.json")
    assert "is blank" in maatml("score", "table.csv", option, "", "--out", "receipt.json", code=2).err
    assert not Path("receipt.json").exists()
