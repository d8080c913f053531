"""The whole path on public data sets."""

import subprocess
import sys

from maatml import steps
from tests.support import edit


def test_clinc150_reaches_a_gated_export_on_default_settings(real_data, tmp_path):
    data = real_data / "clinc150"
    (tmp_path / "model.yml").write_text(f"""
name: clinc150
architecture: classifier
dataset:
  seed_samples: {data}/train.jsonl
  val_samples: {data}/val.jsonl
  benchmark_samples: {data}/test.jsonl
  request_field: text
  target_field: intent
  split_ratios: [1, 0, 0]
evaluation:
  slices: [intent]
  gates: {{accuracy: 0.75}}
""")
    passage = steps.run(tmp_path)
    in_scope = [
        part.counts["accuracy"] for name, part in passage.report.slices["intent"].items() if name != "oos"
    ]
    assert passage.verification.ok
    assert sum(count.k for count in in_scope) / sum(count.n for count in in_scope) >= 0.92


def test_parkinsons_by_subject_is_visibly_weak_and_does_not_ship(real_data, tmp_path):
    started = steps.init(tmp_path, data=real_data / "parkinsons/parkinsons_updrs.csv", target="total_UPDRS")
    assert any("motor_UPDRS" in note for note in started.notes)
    edit(tmp_path, "- motor_UPDRS", "#")
    report = steps.run(tmp_path).report
    assert report.group_field == "subject#"
    assert 0.7 < report.metrics["rmse"] / report.constant["rmse"] < 1.5
    steps.derive_gates(tmp_path, write=True)
    assert steps.ship_check(tmp_path).absolute.failed == ("beats_constant",)


def test_the_detector_runs_on_the_numenta_series(real_data, tmp_path):
    steps.init(tmp_path / "example", example="detector")
    subprocess.run(
        [sys.executable, tmp_path / "example/from_nab.py", real_data / "nab", tmp_path / "nab"], check=True
    )
    steps.train(tmp_path / "nab")
    steps.evaluate(tmp_path / "nab", split="val")
    point = steps.derive_operating_point(tmp_path / "nab", write=True, confirm_on_test=True)
    assert point.chosen.metrics["false_alarms_per_hour"] <= 0.02
    assert point.chosen.metrics["recall"] > 0.1
    assert steps.derive_gates(tmp_path / "nab", min_n=10).floors["recall"].cluster_by == "camera"
