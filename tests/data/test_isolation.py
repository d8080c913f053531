from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from maatml.data.seen import keep_seen, overlap
from maatml.errors import Refusal
from maatml.plan.dataset import Dataset

LEVELS = ["clip", "camera", "site"]
ISOLATION = {"fields": LEVELS, "policy": {"val": "camera", "benchmark": "camera", "blind": "site"}}


def test_a_pinned_population_is_exactly_its_pins(folder):
    folder.prepare(
        folder.rows(), isolation=ISOLATION, pins={"val": "camera:G0"}, split_ratios=(0.6, 0.2, 0.2)
    )
    assert folder.values("val", "camera") == {"G0"}
    assert folder.values("test", "camera") == {"G16", "G18", "G7", "G9"}
    assert len(folder.values("train", "camera")) == 15


def test_a_group_is_the_same_however_it_is_spelt(folder):
    spellings = [4, "4", "4 ", 4.0, "G4 ", "G4"]
    odd = [row | {"camera": camera} for row, camera in zip(folder.rows(6, start=200), spellings, strict=True)]
    folder.write("more.csv", folder.rows(1, start=300, camera=4.0))
    folder.write("seed.jsonl", folder.rows() + odd)
    pins = {"val": ["camera:4"], "benchmark": ["camera: G4"]}
    lock = folder.prepare(seed_samples=["seed.jsonl", "more.csv"], group_by="camera", pins=pins)
    assert [(lock.populations[name].rows, lock.populations[name].groups) for name in ("val", "test")] == [
        (5, 1),
        (8, 1),
    ]


def test_a_policy_coarser_than_group_by_deals_at_its_own_level(folder):
    folder.prepare(folder.rows(), group_by="clip", isolation=ISOLATION, split_ratios=(0.6, 0.2, 0.2))
    assert folder.values("test", "camera") == {"G16", "G18", "G7", "G9"}
    assert folder.population("test").group_field == "clip"


def test_blind_rows_from_a_known_site_are_refused_and_the_old_splits_stay(folder):
    before = folder.prepare(folder.rows(), isolation=ISOLATION)
    dataset = folder.dataset
    folder.write("blind.jsonl", folder.rows(3, start=500, clip="x", camera="X", site="S3"))
    message = folder.refusal(isolation=ISOLATION, blind_samples="blind.jsonl")
    assert "blind and train share site:S3" in message
    assert "remove those groups from blind_samples" in message
    folder.dataset = dataset
    assert folder.population("test").digest == before.benchmark_version


@pytest.mark.parametrize("role", ["val_samples", "benchmark_samples", "blind_samples"])
@pytest.mark.parametrize("field", ["camera", "family"])
def test_a_held_out_file_may_not_share_a_group_with_train(folder, role, field):
    folder.write("held.jsonl", folder.rows(1, start=500, **{field: "shared"}))
    rows = folder.rows(**{field: "shared"})
    settings = {
        role: "held.jsonl",
        "split_ratios": (1, 0, 0),
        "group_by": None if field == "family" else field,
    }
    assert f"and train share {field}:shared" in folder.refusal(rows, **settings)


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"val": ["camera:g4"]}, "the pin camera:g4 matches no row\n    Did you mean 'camera:G4'?"),
        ({"val": ["camra:G4"]}, "Did you mean 'camera'?"),
        ({"val": ["clip:c4"]}, "val and train share camera:G4"),
        (
            {"val": ["site:S4"], "benchmark": ["camera:G4"]},
            "camera:G4 is pinned to benchmark, but seed.jsonl:5",
        ),
    ],
)
def test_a_faulty_pin_is_refused(folder, pins, message):
    assert message in folder.refusal(folder.rows(), isolation=ISOLATION, pins=pins)


def test_a_row_that_lacks_an_isolation_field_is_refused(folder):
    rows = folder.rows()
    del rows[40]["site"]
    assert "seed.jsonl:41: this row has no 'site'" in folder.refusal(rows, isolation=ISOLATION)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"isolation": {"fields": LEVELS, "policy": {"val": "camra"}}}, "Did you mean 'camera'"),
        ({"pins": {"val": ["G4"]}}, "not a field and a value"),
        ({"pins": {"val": ["camera:G4"], "benchmark": ["camera: G4"]}}, "pinned to both"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_row_is_read(settings, message):
    with pytest.raises(ValidationError, match=message):
        Dataset(seed_samples="x.jsonl", **settings)


levels = st.none() | st.sampled_from(LEVELS)
pins = st.lists(st.sampled_from(["clip:c3", "camera:G1", "camera:G2", "site:S1", "site:S4"]), max_size=1)


@given(
    st.fixed_dictionaries({"val": levels, "benchmark": levels, "blind": levels}),
    levels,
    pins,
    st.integers(0, 30),
    st.sampled_from(["S0", "far"]),
)
def test_no_group_straddles_a_boundary_that_its_policy_forbids(
    new_folder, policy, group_by, pinned, seed, site
):
    folder = new_folder()
    folder.write("blind.jsonl", folder.rows(2, start=500, clip="x", camera="X", site=site))
    settings = {
        "isolation": {"fields": LEVELS, "policy": policy},
        "pins": {"benchmark": pinned},
        "seed": seed,
    }
    refusal = None
    try:
        folder.prepare(
            folder.rows(),
            group_by=group_by,
            blind_samples="blind.jsonl",
            split_ratios=(0.4, 0.3, 0.3),
            **settings,
        )
    except Refusal as caught:
        refusal = str(caught)
    if refusal:
        assert "should have rows" in refusal or ("share" in refusal and (pinned or site == "S0"))
        return
    keep_seen(folder.path, folder.dataset, folder.path / "run")
    for earlier, held in combinations(["train", "val", "test", "blind"], 2):
        for field in filter(None, [group_by, policy[held.replace("test", "benchmark")]]):
            assert not folder.values(earlier, field) & folder.values(held, field)
        assert not overlap(folder.path / "run", folder.dataset, folder.population(held))
