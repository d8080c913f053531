import shutil

import pytest

from maatml.data.prepared import current_lock, load_population, read_lock, staleness
from maatml.errors import Refusal
from maatml.plan.dataset import Dataset


def test_a_folder_that_was_never_prepared(folder):
    dataset = Dataset(seed_samples="seed.jsonl")
    assert read_lock(folder.path) is None
    assert staleness(folder.path, dataset) == ["the data has not been prepared"]
    with pytest.raises(Refusal, match="maatml prepare"):
        current_lock(folder.path, dataset)
    assert not any(folder.path.iterdir())


def test_fresh_splits_stay_fresh_when_touched_moved_or_reconfigured_elsewhere(folder, tmp_path):
    lock = folder.prepare(folder.rows())
    (folder.path / "seed.jsonl").touch()
    moved = shutil.move(folder.path, tmp_path / "moved")
    dataset = Dataset(seed_samples="./*.jsonl", prompt_spec="p.json", schema="s.json", positive_label="no")
    assert current_lock(moved, dataset) == lock


@pytest.mark.parametrize(
    "change", [{"seed": 0}, {"group_by": "camera"}, {"duplicates": "keep"}, {"pins": {"val": "camera:G1"}}]
)
def test_a_changed_key_is_named(folder, change):
    folder.prepare(folder.rows())
    [key] = change
    reasons = staleness(folder.path, Dataset(seed_samples="seed.jsonl", **change))
    assert reasons == [f"dataset.{key} has changed since the data was prepared"]


@pytest.mark.parametrize(
    ("file", "edit", "reason"),
    [
        ("seed.jsonl", lambda data: data.replace(b'"no"', b'"ni"', 1), "seed.jsonl has been edited"),
        ("seed.jsonl", None, "no file matches"),
        ("seed2.jsonl", lambda data: b"", "seed2.jsonl is new among the seed_samples"),
        (
            "output/prepared/train.jsonl",
            lambda data: data[: data.rindex(b"{")],
            "train split is missing, cut",
        ),
        ("output/prepared/val.jsonl", None, "val split is missing"),
        ("output/prepared/corpus.lock.json", lambda data: data[:50], "cannot be read"),
    ],
)
def test_no_population_loads_after_an_edit(folder, file, edit, reason):
    folder.prepare(folder.rows(), seed_samples="seed*.jsonl")
    path = folder.path / file
    path.touch()
    path.write_bytes(edit(path.read_bytes())) if edit else path.unlink()
    with pytest.raises(Refusal, match=reason):
        load_population(folder.path, folder.dataset, "test")


def test_a_benchmark_edited_in_place_is_refused_even_after_a_move(folder, tmp_path):
    rows = folder.rows(5, start=500)
    folder.write("v1.jsonl", rows)
    first = folder.prepare(folder.rows(), benchmark_samples="v1.jsonl").benchmark_version
    folder.path = shutil.move(folder.path, tmp_path / "moved")
    folder.write("v1.jsonl", rows[::-1])
    assert folder.prepare(benchmark_samples="v1.jsonl").benchmark_version == first

    folder.write("v1.jsonl", rows[1:])
    assert "v1.jsonl was edited in place" in folder.refusal(benchmark_samples="v1.jsonl")
    folder.write("v2.jsonl", rows[1:])
    assert folder.prepare(benchmark_samples="v2.jsonl").benchmark_version != first
    assert "edited in place" in folder.refusal(benchmark_samples="./v1.jsonl")


def test_the_blind_digest_depends_on_its_rows_alone(folder):
    rows = [{name: cell for name, cell in row.items() if name != "sample_id"} for row in folder.rows(5, 500)]
    path = folder.write("blind.jsonl", rows)
    digest = folder.prepare(folder.rows(), blind_samples="blind.jsonl").populations["blind"].digest
    path.write_text(path.read_text() + "\n")
    folder.write("blind.csv", rows[::-1])
    for file in ("blind.jsonl", "blind.csv"):
        folder.prepare(folder.rows(90), blind_samples=file, seed=1)
        assert folder.population("blind").digest == digest


def test_the_output_of_maatml_0_14_is_replaced(folder):
    folder.write("output/prepared/benchmark.json", '{"version": "abc"}')
    folder.write("output/prepared/corpus.lock.json", '{"files": []}')
    assert folder.prepare(folder.rows()) == read_lock(folder.path)


def test_a_write_that_fails_leaves_the_old_splits(folder):
    lock = folder.prepare(folder.rows(2000))
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            folder.prepare(seed=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert current_lock(folder.path, Dataset(seed_samples="seed.jsonl")) == lock
