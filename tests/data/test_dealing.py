import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.data.dealing import draw

SPLITS = ("train", "val", "test")


def digests(lock):
    return {name: population.digest for name, population in lock.populations.items()}


@pytest.mark.parametrize(
    ("key", "value"),
    [("camera:G0", 0.368472), ("family:b", 0.840445), ("camera:o'b", 0.660773), ("camera:é", 0.986901)],
)
def test_a_key_draws_its_published_value(key, value):
    assert draw(key) == pytest.approx(value, abs=1e-6)


def test_cameras_fall_where_maatml_0_14_puts_them(folder):
    folder.prepare(folder.rows(), group_by="camera", split_ratios=(0.6, 0.2, 0.2))
    assert folder.values("val", "camera") == {"G1", "G12", "G19", "G3", "G4", "G5"}
    assert folder.values("test", "camera") == {"G16", "G18", "G7", "G9"}
    assert folder.population("test").group_field == "camera"


def test_without_group_by_a_row_is_dealt_by_its_family_or_else_its_id(folder):
    rows = [row | {"family": row["camera"]} for row in folder.rows(60)] + folder.rows(60, start=60)
    folder.prepare(rows, split_ratios=(0.5, 0, 0.5))
    keys = {row["sample_id"]: "family" if "family" in row else "sample_id" for row in rows}
    held = [row for row in rows if draw(f"{keys[row['sample_id']]}:{row[keys[row['sample_id']]]}") >= 0.5]
    assert folder.population("test").ids == sorted(row["sample_id"] for row in held)


def test_any_seed_deals_anew(folder):
    versions = {folder.prepare(folder.rows(), seed=seed).benchmark_version for seed in (None, 0, 1)}
    assert len(versions) == 3


def test_held_out_files_join_what_the_ratios_deal(folder):
    alone = folder.prepare(folder.rows()).populations
    folder.write("val.csv", folder.rows(7, start=500))
    folder.write("parts/a.jsonl", folder.rows(4, start=600))
    folder.write("parts/b.jsonl", folder.rows(5, start=700))
    joined = folder.prepare(val_samples="val.csv", benchmark_samples="parts/*.jsonl").populations
    assert [joined[name].rows - alone[name].rows for name in SPLITS] == [0, 7, 9]


def test_rows_without_ids_are_named_by_content_and_repeat_number(folder):
    rows = [{"x": number % 2, "expected": "a"} for number in range(200)]
    lock = folder.prepare(rows, features=["x"])
    ids = [name for split in SPLITS for name in folder.population(split).ids]
    assert len(set(ids)) == 200
    assert {name.split("-")[1] for name in ids} == set(map(str, range(1, 101)))
    assert digests(folder.prepare(rows[::-1], file="seed.csv", features=["x"])) == digests(lock)


words = st.text("abé ,\"'\n", min_size=1, max_size=8).filter(str.strip)
extras = st.fixed_dictionaries(
    {
        "note": st.none() | words,
        "count": st.none() | st.integers(-(10**12), 10**12),
        "score": st.integers(0, 9) | st.floats(-1e20, 1e20).filter(bool),
        "flag": st.booleans(),
        "expected": st.fixed_dictionaries({"b": words, "a": st.lists(st.integers(0, 9), max_size=2)}),
    }
)


@given(
    st.lists(extras, min_size=1, max_size=6),
    st.sampled_from(["jsonl", "csv", "tsv", "parquet"]),
    st.randoms(use_true_random=True),
    st.booleans(),
)
def test_row_order_key_order_and_format_change_nothing(new_folder, fields, suffix, random, has_ids):
    folder = new_folder()
    rows = [row | fields[number % len(fields)] for number, row in enumerate(folder.rows(40))]
    rows = [{name: cell for name, cell in row.items() if has_ids or name != "sample_id"} for row in rows]
    settings = {"split_ratios": (0.34, 0.33, 0.33)}
    lock = folder.prepare(rows, **settings)
    ids = [folder.population(name).ids for name in SPLITS]
    shuffled = [dict(reversed(row.items())) for row in random.sample(rows, len(rows))]
    assert digests(folder.prepare(shuffled, file=f"other.{suffix}", **settings)) == digests(lock)
    assert [folder.population(name).ids for name in SPLITS] == ids


def test_any_change_of_a_value_changes_the_digest(folder):
    changes = [{}, {"sample_id": "t"}, {"request": "secret text 0"}, {"request": "Secret text 0 "}]
    changes += [{"expected": label} for label in ("1.1", "1.10", "0123", "123", {"a": 1}, {"a": "1"})]
    changes += [{"sample_weight": 2}, {"sample_weight": 2.5}, {"weight": 2}, {"site": None}]
    first, *rest = folder.rows(3)
    found = {
        folder.prepare([first | change, *rest], split_ratios=(0, 0, 1)).benchmark_version
        for change in changes
    }
    assert len(found) == len(changes)


def test_the_lock_is_the_same_under_any_hash_seed(folder):
    lock = folder.prepare(folder.rows(), group_by="camera")
    script = (
        "import sys, pathlib; from maatml.data.preparation import Dataset, prepare;"
        "print(prepare(pathlib.Path(), Dataset(seed_samples='seed.jsonl', group_by='camera')).digest)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=folder.path, env=environment, text=True
    )
    assert printed.strip() == lock.digest


def test_a_repeated_id_is_refused_with_both_lines(folder):
    folder.write("b.csv", folder.rows(2, start=500) + folder.rows(1, start=600, sample_id="4 "))
    rows = folder.rows(9) + folder.rows(1, start=9, sample_id=4)
    assert "seed.jsonl:10: the id '4' is also that of b.csv:4" in folder.refusal(
        rows, benchmark_samples="b.csv"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group_by": "camra"}, "Did you mean 'camera'?"),
        ({"target_field": "expectd"}, "Did you mean 'expected'?"),
        ({"request_field": "reqest"}, "Did you mean 'request'?"),
        ({"request_field": "reqest", "features": ["site"]}, "Did you mean 'request'?"),
        ({"features": ["clip", "cite"]}, "Did you mean 'site'?"),
        ({"id_field": "sampel_id"}, "Did you mean 'sample_id'?"),
        ({"seed_samples": "sed.jsonl"}, "Did you mean 'seed.jsonl'?"),
        ({"seed_samples": "*.csv"}, "no file matches *.csv"),
        ({"benchmark_samples": "./seed.jsonl"}, "among both"),
        ({"group_by": "expected"}, "should have rows, but none of the 2 expected groups falls to it"),
    ],
)
def test_a_setting_that_does_not_fit_the_rows_is_refused(folder, settings, message):
    assert message in folder.refusal(folder.rows(), **settings)


@pytest.mark.parametrize("field", ["request", "expected", "camera"])
@pytest.mark.parametrize("cell", [None, "", "  ", float("nan")])
def test_an_empty_input_target_or_group_is_refused(folder, field, cell):
    rows = folder.rows()
    rows[16][field] = cell
    assert f"seed.jsonl:17: this row has no '{field}'" in folder.refusal(rows, group_by="camera")


@pytest.mark.parametrize("file", ["seed.jsonl", "seed.csv"])
def test_chat_messages_stand_for_request_and_target(folder, file):
    def chat(number, answer):
        turns = [{"role": "user", "content": f"q {number}"}, {"role": "assistant", "content": answer}]
        return {"messages": turns}

    folder.write("b.jsonl", [chat(0, "another answer")])
    rows = [chat(number, "a") for number in range(20)]
    lock = folder.prepare(rows, file, benchmark_samples="b.jsonl", split_ratios=(1, 0, 0))
    assert lock.populations["train"].repeats.dropped == 1
    assert folder.population("train").rows[0]["messages"][1]["content"] == "a"
    assert "'expected'" in folder.refusal([{"messages": chat(1, "a")["messages"][:1]}])


def test_a_source_outside_the_folder_is_named_as_typed(folder):
    folder.write("../outside.jsonl", folder.rows(sample_weight=2.5))
    folder.write("inside.jsonl", folder.rows(3, start=500))
    lock = folder.prepare(seed_samples=["../outside.jsonl", str(folder.path / "inside.jsonl")])
    assert [(file.path, file.rows) for file in lock.inputs] == [
        ("../outside.jsonl", 120),
        ("inside.jsonl", 3),
    ]
    assert str(folder.path) not in json.dumps(lock.model_dump())
    assert folder.population("train").rows[0]["sample_weight"] == 2.5


def test_parkinsons_subjects_stay_whole(folder, real_data):
    file = str(real_data / "parkinsons" / "parkinsons_updrs.csv")
    lock = folder.prepare(
        file=file, features=["age", "Jitter(%)"], target_field="total_UPDRS", group_by="subject#"
    )
    assert sum(population.rows for population in lock.populations.values()) == 5875
    assert sum(population.groups for population in lock.populations.values()) == 42
