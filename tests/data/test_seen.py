import pytest

from maatml.data.prepared import read_lock
from maatml.data.seen import Overlap, keep_seen, overlap
from maatml.errors import Refusal
from maatml.records.corpus import CorpusLock

HELD_OUT = {"benchmark_samples": "b.jsonl", "split_ratios": (1, 0, 0)}


def train(folder, rows, **settings):
    folder.prepare(rows, **settings)
    keep_seen(folder.path, folder.dataset, folder.path / "run")


def overlap_on_test(folder, rows=None, **settings):
    folder.prepare(rows, **settings)
    return overlap(folder.path / "run", folder.dataset, folder.population("test"))


def test_a_run_keeps_its_lock_and_no_payload(folder):
    train(folder, folder.rows(), group_by="camera")
    assert CorpusLock.read(folder.path / "run" / "corpus.lock.json") == read_lock(folder.path)
    assert all(b"ecret" not in path.read_bytes() for path in (folder.path / "run").iterdir())
    assert not overlap_on_test(folder, group_by="camera")


@pytest.mark.parametrize("settings", [{"group_by": "camera", "seed": 2}, {"group_by": "clip"}, {}])
def test_a_new_deal_overlaps_by_the_rows_that_moved(folder, settings):
    train(folder, folder.rows(), group_by="camera")
    trained = set(folder.population("train").ids)
    found = overlap_on_test(folder, **settings)
    assert found.rows == len(trained.intersection(folder.population("test").ids)) > 0


@pytest.mark.parametrize(
    ("change", "settings", "expected"),
    [
        ({}, {}, Overlap(0, 0)),
        ({"sample_id": "s1"}, {}, Overlap(0, 0)),
        ({"request": "SECRET text 1"}, {}, Overlap(1, 0)),
        ({"request": "SECRET text 1"}, {"duplicates": "keep"}, Overlap(0, 0)),
        ({"sample_id": "s1", "request": "Secret text 1", "note": "x"}, {"duplicates": "keep"}, Overlap(1, 0)),
        ({"camera": "G1 "}, {"group_by": "camera"}, Overlap(0, 1)),
    ],
)
def test_a_later_benchmark(folder, change, settings, expected):
    train(folder, folder.rows(), split_ratios=(1, 0, 0))
    folder.write("b.jsonl", folder.rows(1, start=500, **change))
    assert (
        overlap_on_test(folder, folder.rows(9, start=900, camera="new"), **HELD_OUT, **settings) == expected
    )


def test_equal_rows_without_text_or_ids_are_no_overlap(folder):
    rows = [{"x": number % 2, "expected": "a"} for number in range(100)]
    folder.write("b.jsonl", rows[:4])
    train(folder, rows, features=["x"], benchmark_samples="b.jsonl")
    assert not overlap_on_test(folder, features=["x"], benchmark_samples="b.jsonl")
    assert overlap_on_test(folder, features=["x"], benchmark_samples="b.jsonl", seed=1)


@pytest.mark.parametrize("data", [None, b"", b"PK\x03\x04cut"])
def test_a_lost_record_never_reads_as_no_overlap(folder, data):
    train(folder, folder.rows())
    (folder.path / "run" / "seen.npz").unlink() if data is None else folder.write("run/seen.npz", data)
    with pytest.raises(Refusal, match="missing or damaged"):
        overlap_on_test(folder)


@pytest.mark.parametrize("features", [["camera"], []])
def test_a_feature_that_becomes_a_group_counts_as_seen(folder, features):
    train(folder, folder.rows(), features=["camera"], split_ratios=(1, 0, 0))
    folder.write("b.jsonl", folder.rows(2, start=500))
    rows = folder.rows(9, start=900, camera="new")
    assert overlap_on_test(folder, rows, features=features, group_by="camera", **HELD_OUT) == Overlap(0, 2)
