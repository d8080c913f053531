"""The membership audit, the release gate, and what a shared artifact holds."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from maatml.stats.membership import advantage
from maatml.stats.sampling import Sampling
from maatml.steps.policies.scoring import score
from tests.policies.tables import gated, off_by, right_on, scored, statuses, stored, table, written
from tests.support import maatml

SPLIT = "input.split_column=split"
NOISE = ["privacy.mode=metric_perturbation", "privacy.epsilon=2", "privacy.sensitivity=0.02"]
OPEN = {"enabled": True, "require_privacy_audit": False}
LOSSES = st.lists(st.integers(0, 9), min_size=1, max_size=30)


def leaking(size, factor):
    """Training rows' errors are `factor` times as large."""
    errors = np.random.default_rng(0).exponential(size=(2, size)) * [[factor], [1]]
    return off_by(errors.ravel(), split=["train"] * size + ["test"] * size)


def shared(report, release=OPEN, code=0):
    result = maatml(
        "share", report, "--policy", written("release.yaml", release), "--out", "shared.json", code=code
    )
    return result.err if code else "shared.json"


@given(LOSSES, LOSSES)
def test_the_advantage_is_the_one_sided_smirnov_statistic(members, others):
    value, lower, upper = advantage((members, Sampling()), (others, Sampling()), 0.95)
    expected = max(np.mean(np.array(members) <= cut) - np.mean(np.array(others) <= cut) for cut in range(10))
    assert value == pytest.approx(expected, abs=1e-9)
    assert 0 <= lower <= value <= upper <= 1


@pytest.mark.parametrize(("size", "repeats"), [(25, 1), (400, 1), (25, 20)])
@pytest.mark.parametrize("shift", [0, 0.5, 1.5])
def test_the_audit_covers_the_true_advantage(size, repeats, shift):
    rng, truth = np.random.default_rng(1), 2 * stats.norm.cdf(shift / 2) - 1
    groups = Sampling(clusters=np.repeat(np.arange(size), repeats))
    sides = (
        [(np.repeat(rng.normal(mean, 1, size), repeats), groups) for mean in (0, shift)] for _ in range(200)
    )
    _, lower, upper = np.transpose([advantage(*pair, 0.95) for pair in sides])
    assert np.mean(lower > truth) <= 0.04
    assert np.mean(upper < truth) <= 0.025
    if shift == 0 and size == 25:
        assert np.mean(lower >= 0.15) <= 0.05
        assert (upper >= 0.15).all()


@pytest.mark.parametrize(
    ("size", "factor", "level", "allowed", "code"),
    [
        (25, 1, "low", "low", 2),
        (2000, 1, "low", "low", 0),
        (2000, 0.5, "moderate", "low", 1),
        (2000, 0.5, "moderate", "moderate", 0),
        (100, 0.01, "high", "moderate", 1),
        (100, 0.01, "high", "high", 0),
    ],
)
def test_a_risk_level_is_judged_by_the_whole_interval(size, factor, level, allowed, code):
    report = scored(leaking(size, factor), SPLIT)
    assert stored(report)["privacy"]["audit"]["level"] == level
    rule = gated(report, {"privacy": {"require_audit": True, "max_level": allowed}}, code)[
        "privacy.risk_level"
    ]
    assert bool(rule["rows_needed"]) == (code == 2)


def test_missing_privacy_evidence_is_inconclusive():
    policy = {"privacy": {"require_audit": True, "require_release": True, "max_level": "high"}}
    names = ["privacy.audit", "privacy.release_gate", "privacy.risk_level"]
    assert statuses(gated(scored(leaking(30, 1)), policy, 2)) == dict.fromkeys(names, "investigate")


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        (["release.enabled=true"], 0),
        (["release.enabled=false"], 1),
        (["release.enabled=true", "release.min_samples=500"], 1),
        (["release.enabled=true", "privacy.risk_policy.max_level=moderate"], 1),
    ],
)
def test_the_release_gate_is_recorded_and_publishes_nothing(settings, code):
    gated(scored(leaking(100, 0.01), SPLIT, *settings), {"privacy": {"require_release": True}}, code)
    assert {path.name for path in Path().iterdir()} == {"table.csv", "report.json", "outcomes", "policy.yaml"}


@pytest.mark.parametrize(
    ("settings", "release", "message"),
    [
        ([SPLIT], {}, "enabled: true"),
        ([], {"enabled": True}, "no privacy audit"),
        ([], OPEN | {"min_samples": 500}, "a release needs 500"),
        ([SPLIT, "privacy.risk_policy.max_level=low"], OPEN, "the risk is high"),
        ([], OPEN | {"slices": ["site"]}, "not sliced by 'site'"),
        ([], OPEN | {"include_gate": True}, "unknown key"),
    ],
)
def test_share_refuses_what_the_release_gate_blocks(settings, release, message):
    assert message in shared(scored(leaking(100, 0.01), *settings), release, code=2)
    assert not Path("shared.json").exists()


def test_an_edited_report_is_not_sealed_anew_by_sharing():
    report = stored(scored(leaking(30, 1)))
    assert "was changed" in shared(written("report.json", report | {"rows": 900}), code=2)


def numbers_in(value):
    if isinstance(value, dict | list):
        return {
            number
            for item in (value.values() if isinstance(value, dict) else value)
            for number in numbers_in(item)
        }
    return {value} if isinstance(value, float) else set()


@pytest.mark.parametrize("noise", [[], NOISE])
@pytest.mark.parametrize("include_gate", [False, True])
def test_no_marker_and_no_hidden_score_reaches_a_shared_artifact(noise, include_gate):
    rng = np.random.default_rng(0)
    Path("MARKER").mkdir()
    columns = {"MARKER_site": ["MARKER-a", "MARKER-b", "MARKER-c"] * 40, "MARKER_group": range(120)}
    columns |= {"sample_id": [f"MARKER{row}" for row in range(120)], "split": ["train", "test"] * 60}
    path = off_by(rng.normal(size=120), "MARKER/MARKER.csv", rng.normal(size=120), **columns)
    critical = {"column": "MARKER_site", "value": "MARKER-b", "metric": "rmse", "max": 7.654321}
    policy = written("MARKER.yaml", {"slices": {"critical": {"MARKER": critical}}})
    settings = [SPLIT, "input.baseline_prediction_column=old", "project=MARKER", *noise]
    report = scored(
        path, "--slice", "MARKER_site", "--group-by", "MARKER_group", "--policy", policy, *settings
    )
    slices = {"first": {"column": "MARKER_site", "value": "MARKER-a"}}
    artifact = shared(report, {"enabled": True, "include_quality_gate": include_gate, "slices": slices})

    assert "marker" not in Path(artifact).read_text().casefold()
    local, public = stored(report), stored(artifact)
    allowed = [local["metrics"], local["intervals"], local["slices"]["MARKER_site"]["MARKER-a"]]
    allowed = numbers_in(local["privacy"]["perturbation"]["metrics"] if noise else allowed)
    assert numbers_in(public) - {0.95, 0.01} == allowed
    gate = {"schema_version": "quality-policy/v1", "status": "pass"} if include_gate else None
    assert public["disclosure"]["quality_gate"] == gate
    assert {"slices", "baseline", "gate_details"} <= set(public["disclosure"]["withheld"])


def test_noise_is_laplace_unseeded_and_drawn_once_for_a_report():
    path = off_by([0.3, 0.1] * 5)
    reports = [score(path, overrides=NOISE) for _ in range(100)]
    noise = [
        it.privacy.perturbation.metrics[name] - it.metrics[name] for it in reports for name in it.metrics
    ]
    assert stats.kstest(noise, stats.laplace(scale=0.01).cdf).pvalue > 1e-6
    report = scored(off_by([0.3, 0.1] * 15), *NOISE)
    assert stored(shared(report))["metrics"] == stored(shared(report))["metrics"] != stored(report)["metrics"]


def test_perturbed_values_satisfy_only_a_policy_that_asks_for_them():
    local = scored(off_by([0.3, 0.1] * 20, site=["a", "b"] * 20), "--slice", "site", *NOISE)
    artifact = shared(local, OPEN | {"slices": ["site"]})
    policy = {"metric": {"rmse": {"max": 9, "max_ci_upper": 9}}, "slices": {"worst_rmse_max": 9}}
    gated(local, policy, 0)
    assert set(statuses(gated(artifact, policy, 2)).values()) == {"investigate"}
    for report in (local, artifact):
        rules = gated(report, policy | {"metric_basis": "reported"}, 2)
        assert list(statuses(rules).values()) == ["pass", "investigate", "investigate"]
        assert rules["metric.rmse.max"]["observed"] == stored(artifact)["metrics"]["rmse"]


def test_a_recipient_can_rerun_only_the_rules_whose_evidence_was_disclosed():
    path = off_by([0.3, 0.1] * 20, baseline=[0.3] * 40, site=["a", "b"] * 20)
    local = scored(path, "--slice", "site", "input.baseline_prediction_column=old")
    critical = {"a": {"column": "site", "value": "a", "metric": "rmse", "max": 9}}
    policy = {"metric": {"rmse": {"max_ci_upper": 9}}, "baseline": {"allow_absolute_regression": 9}}
    policy |= {"slices": {"worst_rmse_max": 9, "critical": critical}}
    whole = statuses(gated(shared(local, OPEN | {"slices": ["site"]}), policy, 2))
    assert list(whole.values()) == ["pass", "investigate", "pass", "investigate"]
    part = shared(local, OPEN | {"slices": {"a": {"column": "site", "value": "b"}}})
    assert list(statuses(gated(part, policy, 2)).values()) == ["pass", *["investigate"] * 3]


def test_a_small_cell_cannot_be_read_or_worked_out_from_the_rest():
    local = scored(off_by([0.1] * 52, site=["a"] * 30 + ["b"] * 20 + ["c"] * 2), "--slice", "site")
    artifact = shared(local, OPEN | {"slices": ["site"]})
    assert [part["rows"] for part in stored(artifact)["slices"]["site"].values()] == [30]
    gated(artifact, {"slices": {"worst_rmse_max": 9}}, 2)


def test_a_rate_on_a_handful_of_rows_is_withheld():
    local = scored(right_on([row % 2 == 0 or row < 4 for row in range(40)]))
    assert stored(local)["counts"]["precision"] == {"k": 2, "n": 2}
    assert "precision" not in stored(shared(local))["metrics"]


def test_no_released_rate_gives_away_a_withheld_one():
    """Precision and the false positive rate would show the two positives, and so their recall."""
    path = table("rare.csv", target=[1, 1] + [0] * 58, prediction=[0.9] * 14 + [0.1] * 46)
    assert list(stored(shared(scored(path)))["metrics"]) == ["accuracy", "log_loss", "brier", "ece"]


def test_the_whole_less_the_other_slices_gives_away_no_withheld_rate():
    target = [0, 1] * 35 + [1, 1] + [0] * 18
    site = ["a"] * 40 + ["b"] * 30 + ["c"] * 20
    path = table("sites.csv", target=target, prediction=[0.1, 0.9, 0.9] * 30, site=site)
    artifact = stored(shared(scored(path, "--slice", "site"), OPEN | {"slices": ["site"]}))
    parts = [artifact, *artifact["slices"]["site"].values()]
    assert [part["rows"] for part in parts if "recall" in part["metrics"]] == [90, 40]
    assert all("accuracy" in part["metrics"] for part in parts)
    assert "metrics" in artifact["disclosure"]["withheld"]


def test_a_slice_keeps_its_alias_when_its_whole_column_is_released_too():
    local = scored(off_by([0.1] * 40, year=["1.0", "2.0"] * 20), "--slice", "year")
    slices = {"first": {"column": "year", "value": 1}, "years": {"column": "year"}}
    assert list(stored(shared(local, OPEN | {"slices": slices}))["slices"]["released"]) == ["first"]
