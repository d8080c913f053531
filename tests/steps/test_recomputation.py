import json

import pytest

from maatml import steps
from maatml.records.seals import checksum_of
from tests.steps.scenes import with_metrics
from tests.support import edit, maatml, write_rows


def forge(path, change):
    """Edit a Report, and seal it again."""
    report = json.loads(path.read_bytes())
    change(report)
    path.write_text(json.dumps(report | {"checksum": checksum_of(report)}))


def test_every_report_follows_from_its_rows_without_the_model(tmp_path):
    with_metrics(tmp_path, "{'odd': n, '__counts__': {'hits': [k, n]}}", rest="training: {select_by: hits}")
    steps.evaluate(tmp_path, gate=True, cache=False)
    steps.evaluate(tmp_path, limit=30)
    steps.ship_check(tmp_path, replay=True)
    reports = len(list(tmp_path.glob("output/eval/**/*.json")))
    assert reports > 4
    assert f"files checked: {reports})" in maatml("audit", tmp_path, "--recompute").out


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda report: report["metrics"].update(f1=0.999), "metrics.f1 is 0.999"),
        (lambda report: report["counts"]["recall"].update(k=1), "counts.recall.k is 1"),
        (
            lambda report: report["slices"]["site"]["a"]["intervals"]["auroc"].update(lower=0.1),
            "site.a.intervals.auroc",
        ),
        (lambda report: report["constant"].update(accuracy=0.1), "constant.accuracy"),
        (lambda report: report["extras"].update(flags={"input_truncated": 3}), "flagged rows"),
        (lambda report: report["gates"]["rules"][0].update(threshold=0.999), "recorded as pass"),
        (lambda report: report["gates"].update(status="fail"), "does not follow from its rules"),
        (lambda report: report.update(outcomes="0" * 64), "is missing"),
    ],
)
def test_a_number_that_does_not_follow_is_a_finding(folder, run_id, change, words):
    forge(folder / f"output/eval/{run_id}.json", change)
    maatml("audit", folder)
    assert words in maatml("audit", folder, "--recompute", code=1).out


def test_a_receipt_can_be_recomputed_alone(tmp_path):
    table = write_rows(
        tmp_path / "t.jsonl", [{"target": n % 7 + 0.5, "prediction": n % 5 + 0.25} for n in range(50)]
    )
    receipt = tmp_path / "receipt.json"
    maatml("score", table, "--out", receipt)
    maatml("audit", receipt, "--recompute")
    forge(receipt, lambda report: report["metrics"].update(rmse=0.1))
    maatml("audit", receipt, "--recompute", code=1)


def test_an_edited_ship_check_is_a_finding_and_leads_no_report(folder):
    edit(folder, "accuracy: 0.8", "accuracy: 0.999")
    steps.ship_check(folder)
    edit(folder / "output/verdicts.jsonl", '"ship":false', '"ship":true')
    assert "ship check" in maatml("audit", folder, "--recompute", code=1).out
    assert "**NO VERDICT**" in (folder / steps.report(folder).path).read_text()
