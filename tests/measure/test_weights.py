"""What `sample_weight` does to a run's Report."""

import pytest

from maatml import steps
from tests.steps.scenes import with_metrics
from tests.support import echo_folder, maatml, scored_rows


def test_rows_of_no_weight_do_not_make_a_slice_large(tmp_path):
    rows = scored_rows("test", 200)
    rows = [row | {"sample_weight": int(row["site"] == "a" or n < 4)} for n, row in enumerate(rows)]
    gates = "{'slice:site=b': {max: 1, metric: brier}}"
    steps.train(echo_folder(tmp_path, f"slices: [site]\ngates: {gates}", test_rows=rows))
    report = maatml("evaluate", tmp_path, "--gate", "--json", code=2).json
    sizes = {value: (it["rows"], it["suppressed"]) for value, it in report["slices"]["site"].items()}
    assert (report["rows"], sizes) == (102, {"a": (100, False), "b": (2, True)})
    maatml("audit", tmp_path, "--recompute")


@pytest.mark.parametrize(
    ("weight_of", "expected"), [(lambda n: 1 + n // 100, 1 / 3), (lambda n: 1 + n % 2, None)]
)
def test_counts_that_span_rows_take_a_weight_only_if_those_rows_share_it(tmp_path, weight_of, expected):
    rows = [
        row | {"family": f"f{n // 2}", "early": n < 100, "sample_weight": weight_of(n)}
        for n, row in enumerate(scored_rows("test", 200))
    ]
    k, n = (
        f"len({{it.row['family'] for it in rows if {counted}}})" for counted in ("it.row['early']", "True")
    )
    with_metrics(tmp_path, f"{{'__counts__': {{'hits': [{k}, {n}]}}}}", test_rows=rows)
    assert steps.evaluate(tmp_path).metrics["hits"] == pytest.approx(expected)


def test_rows_of_no_weight_meet_no_minimum_of_a_run(tmp_path):
    rows = [row | {"sample_weight": int(n < 10)} for n, row in enumerate(scored_rows("test", 200))]
    echo_folder(tmp_path, "gates: {brier: {max: 1}}", rest="quality_gate: {min_samples: 100}", test_rows=rows)
    assert [rule.status for rule in steps.run(tmp_path).gates.rules] == ["pass", "investigate"]
