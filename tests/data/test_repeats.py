import pytest

from maatml.records.corpus import Repeats

FILES = {"val_samples": "val.jsonl", "benchmark_samples": "test.jsonl", "split_ratios": (1, 0, 0)}


@pytest.fixture
def repeating(folder):
    """Text 0 stands in all three populations, text 1 in train and val, and text 2 twice in test."""
    folder.write("seed.jsonl", folder.rows(20))
    val = [{"request": "secret  TEXT 0"}, {"request": " Secret\ttext\u00a01\n"}, *[{}] * 8]
    test = [{"request": "SECRET TEXT 0"}, {"request": "Twice"}, {"request": "twice"}, {}]
    for name, start, changes in (("val.jsonl", 100, val), ("test.jsonl", 200, test)):
        folder.write(
            name,
            [row | change for row, change in zip(folder.rows(len(changes), start), changes, strict=True)],
        )
    return folder


def test_a_repeat_leaves_train_then_val(repeating):
    populations = repeating.prepare(**FILES).populations
    assert [(it.rows, it.repeats) for it in populations.values()] == [
        (18, Repeats(dropped=2)),
        (9, Repeats(dropped=1)),
        (4, Repeats(within=1)),
    ]
    assert not {"s0", "s1"} & set(repeating.population("train").ids)
    assert repeating.population("test").repeats == [0, 1, 1, 2]
    assert repeating.population("val").repeats is None


def test_keep_only_counts(repeating):
    train = repeating.prepare(**FILES, duplicates="keep").populations["train"]
    assert (train.rows, train.repeats) == (20, Repeats(shared=2))


def test_refuse_names_both_rows(repeating):
    assert "seed.jsonl:2 repeats val.jsonl:2" in repeating.refusal(**FILES, duplicates="refuse")


def test_at_most_a_fifth_may_go(repeating):
    assert repeating.prepare(repeating.rows(10), **FILES).populations["train"].rows == 8
    assert "2 of the 9 rows of train" in repeating.refusal(repeating.rows(9), **FILES)


def test_a_repeat_shared_by_benchmark_and_blind_is_refused(repeating):
    repeating.write("blind.jsonl", repeating.rows(1, start=300, request="secret text 203"))
    assert "test.jsonl:4 repeats blind.jsonl:1" in repeating.refusal(**FILES, blind_samples="blind.jsonl")


def test_the_same_text_with_other_features_is_no_repeat(repeating):
    repeating.prepare(**FILES, features=["clip"])
    assert {"s0", "s1"} & set(repeating.population("train").ids) == {"s1"}


def test_rows_without_text_are_only_counted(folder):
    lock = folder.prepare([{"x": number % 3, "expected": number} for number in range(100)], features=["x"])
    assert sum(population.rows for population in lock.populations.values()) == 100
    assert lock.populations["train"].repeats.shared == lock.populations["train"].rows
    assert folder.population("train").repeats is None


def test_the_five_leaked_texts_of_clinc_leave_train(folder, real_data):
    train, val, test = (str(real_data / "clinc150" / f"{name}.jsonl") for name in ("train", "val", "test"))
    files = {"seed_samples": train, "val_samples": val, "benchmark_samples": test, "split_ratios": (1, 0, 0)}
    lock = folder.prepare(request_field="text", target_field="intent", **files)
    assert lock.populations["train"].repeats.dropped == 5
