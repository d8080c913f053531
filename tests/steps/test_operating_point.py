import pytest

from maatml import steps
from tests.steps.scenes import forbid_inference, with_benchmark
from tests.support import edit, maatml, scored_rows

DERIVE = ("operating-point", "derive")


def false_positives(count):
    """200 rows with every positive found, and `count` of the 100 negatives called positive."""
    rows = scored_rows("next", 200)
    return [
        row | {"good": 0.99 if row["expected"] == "yes" or n < 2 * count else 0.01}
        for n, row in enumerate(rows)
    ]


def test_the_sweep_is_exact_and_evaluate_reproduces_it_with_ties(folder, monkeypatch):
    steps.evaluate(folder, split="val", overrides=["evaluation.score_threshold=0.9"])
    forbid_inference(monkeypatch)
    point = steps.derive_operating_point(folder, write=True)

    rows = scored_rows("val", 200)
    cuts = {row["good"] for row in rows}

    def rate(cut, label):
        return sum(row["good"] >= cut for row in rows if row["expected"] == label) / 100

    assert len(cuts) < len(rows)
    assert {it.threshold for it in point.points} == cuts
    assert point.chosen.metrics["recall"] == max(rate(cut, "yes") for cut in cuts if rate(cut, "no") <= 0.1)
    assert point.confident.interval.upper <= 0.1
    report = steps.evaluate(folder, split="val")
    assert report.threshold == point.chosen.threshold
    assert {name: report.counts[name] for name in point.chosen.counts} == point.chosen.counts


def test_confident_chooses_by_the_bound_and_a_grid_limits_the_cuts(folder):
    steps.evaluate(folder, split="val")
    edit(folder, "max: 0.1}", "max: 0.1, confident: true}\n    grid: [0.3, 0.45, 0.7, 0.8]")
    point = steps.derive_operating_point(folder)
    assert (point.cuts, point.best.threshold, point.chosen.threshold) == (4, 0.45, 0.7)


def test_no_cut_within_budget_writes_nothing(folder):
    steps.evaluate(folder, split="val")
    edit(folder, "max: 0.1}", "max: 0.001, confident: true}")
    before = (folder / "model.yml").read_bytes()
    assert maatml(*DERIVE, folder, "--write", "--json", code=2).json["chosen"] is None
    assert (folder / "model.yml").read_bytes() == before


def test_it_needs_a_whole_val_evaluation(folder):
    assert "never from test" in maatml(*DERIVE, folder, "--split", "test", code=2).err
    assert "--split val" in maatml(*DERIVE, folder, code=2).err
    steps.evaluate(folder, split="val", limit=50)
    assert "limited to 50 rows" in maatml(*DERIVE, folder, code=2).err


@pytest.mark.parametrize(
    ("wrong", "gate", "confirms", "ships"),
    [(5, 0.8, 0, 0), (12, 0.8, 2, 0), (35, 0.8, 1, 1), (5, 0.999, 1, 1)],
)
def test_ship_check_and_export_honour_a_confirmation(folder, wrong, gate, confirms, ships):
    with_benchmark(folder, false_positives(wrong))
    edit(folder, "accuracy: 0.8", f"accuracy: {gate}")
    steps.evaluate(folder, split="val")
    maatml(*DERIVE, folder, "--write", "--confirm-on-test", code=confirms)
    maatml("ship-check", folder, code=ships)
    maatml("export", folder, code=2 * ships)


def test_a_missed_budget_is_not_forgotten_when_the_threshold_is_nudged(folder):
    with_benchmark(folder, false_positives(35))
    steps.evaluate(folder, split="val")
    maatml(*DERIVE, folder, "--confirm-on-test", code=1)
    maatml("evaluate", folder, "--gate")
    assert "false_positive_rate" in maatml("ship-check", folder, code=1).out


def test_a_second_confirmation_on_a_benchmark_warns_and_lists_both(folder, run_id):
    steps.evaluate(folder, split="val")
    assert "spent" not in maatml(*DERIVE, folder, "--confirm-on-test", code=None).err
    second = steps.train(folder, seed=1).run_id
    steps.evaluate(folder, split="val")
    warning = maatml(*DERIVE, folder, "--confirm-on-test", code=None).err
    assert run_id in warning
    assert second in warning


def test_a_plugin_is_swept_through_rescore_from_the_cut_it_was_decoded_at(tmp_path, monkeypatch):
    steps.init(tmp_path, example="detector")
    steps.train(tmp_path, overrides=["training.select_by=null"])
    steps.evaluate(tmp_path, split="val", overrides=["evaluation.alarm_threshold=0.2"])
    with monkeypatch.context() as patch:
        forbid_inference(patch)
        point = steps.derive_operating_point(tmp_path, write=True)
    assert min(it.threshold for it in point.points) == 0.2
    report = steps.evaluate(tmp_path, split="val")
    assert {name: report.counts[name] for name in point.chosen.counts} == point.chosen.counts
    assert report.intervals["false_alarms_per_hour"] == point.chosen.interval
    assert point.chosen.interval.method == "count"
