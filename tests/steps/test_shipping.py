import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from maatml import steps
from maatml.errors import Refusal
from maatml.records.ledger import Ledger
from maatml.records.output import Output
from tests.steps.scenes import with_benchmark
from tests.studies.folders import eventful_folder
from tests.support import echo_folder, edit, maatml, scored_rows, tamper, write_rows


def run_of(folder, column):
    run_id = steps.train(folder, overrides=[f"training.column={column}"]).run_id
    steps.evaluate(folder, run_id)
    return run_id


def pair(folder, size, wrong, gates):
    """A candidate and a baseline that call their first `wrong` negatives positive."""
    rows = scored_rows("test", size)
    for number, row in enumerate(rows):
        for column, count in zip(("good", "fair"), wrong, strict=True):
            row[column] = 0.9 if row["expected"] == "yes" or number < 2 * count else 0.1
    echo_folder(folder, f"gates: {gates}", test_rows=rows)
    return run_of(folder, "good"), run_of(folder, "fair")


def test_a_first_release_ships_and_is_recorded(folder, run_id):
    assert "first release" in maatml("ship-check", folder, run_id).out
    assert json.loads((folder / "output/verdicts.jsonl").read_text())["ship"] is True


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda folder: edit(folder, "accuracy: 0.8", "accuracy: 0.999"), "below the minimum"),
        (lambda folder: edit(folder, "{accuracy: 0.8}", "{}"), "no blocking gate"),
        (lambda folder: edit(folder, "slices:", "score_threshold: 0.49\n  slices:"), "score_threshold"),
        (
            lambda folder: edit(next(folder.glob("output/runs/*/model/column.json")), "good", "poor"),
            "weights",
        ),
        (lambda folder: shutil.rmtree(next(folder.glob("output/runs/*/model"))), "weights"),
        (lambda folder: edit(folder / "echo.py", "1 - score", "1.0 - score"), "plugin code"),
        (lambda folder: write_rows(folder / "test.jsonl", scored_rows("edited", 50)), "maatml prepare"),
        (lambda folder: with_benchmark(folder, scored_rows("next", 200)), "benchmark has changed"),
        (lambda folder: shutil.rmtree(folder / "output/eval"), "no whole"),
    ],
)
def test_a_pass_does_not_outlive_what_it_described(folder, change, words):
    change(folder)
    verdict = maatml("ship-check", folder, "--json", code=1).json
    assert words in " ".join(verdict["reasons"])
    assert words in maatml("export", folder, code=2).err
    maatml("evaluate", folder, "--blind", code=2)
    assert not any(look.is_spend for look in Ledger(Output(folder)).looks())


def test_a_smoke_run_never_ships(folder):
    smoke = steps.run(folder, smoke=True)
    assert (smoke.status, smoke.verification.ungated) == ("pass", True)
    assert "smoke run" in maatml("ship-check", folder, smoke.run_id, code=1).out
    maatml("export", folder, "--checkpoint", smoke.run_id, code=2)


@pytest.mark.parametrize(
    ("size", "wrong", "gates", "options", "ships"),
    [
        (100, (4, 3), "{accuracy: 0.5}", [], True),
        (100, (5, 3), "{accuracy: 0.5}", [], False),
        (28, (4, 3), "{accuracy: 0.5}", [], False),
        (100, (5, 3), "{accuracy: 0.5}", ["--max-regression", "0.02"], True),
        (100, (4, 3), "{accuracy: 0.5}", ["--max-regression", "0"], False),
        (200, (38, 11), "{false_positive_rate: {max: 0.5}}", [], False),
        (200, (11, 38), "{false_positive_rate: {max: 0.5}}", [], True),
        (200, (32, 30), "{false_positive_rate: {max: 0.5}}", ["--max-regression", "0.02"], True),
        (200, (12, 11), "{brier: {max: 0.5}}", [], True),
        (200, (38, 11), "{brier: {max: 0.5}}", [], False),
        (200, (38, 11), "{recall: 0.5, brier: {max: 0.5, tier: advisory}}", [], True),
    ],
)
def test_the_delta(tmp_path, size, wrong, gates, options, ships):
    verdict = maatml(
        "ship-check", tmp_path, *pair(tmp_path, size, wrong, gates), *options, "--json", code=1 - ships
    ).json
    assert verdict["absolute"]["passed"]
    assert verdict["population"]["passed"]
    assert verdict["delta"]["passed"] == verdict["ship"] == ships


def test_the_paired_evidence_names_the_rows_that_flipped(tmp_path):
    runs = pair(tmp_path, 100, (5, 3), "{accuracy: 0.5, precision: 0.5}")
    for change in steps.ship_check(tmp_path, *runs).delta.changes:
        assert (change.better, change.worse, change.worse_ids) == (0, 2, ("test0007", "test0009"))
        assert change.interval.lower < change.difference < 0 < change.interval.upper
    assert "accuracy is worse on test0007, test0009" in maatml("ship-check", tmp_path, *runs, code=1).out


def test_a_run_against_itself_or_its_twin_is_said_to_be(folder, run_id):
    assert "against itself" in maatml("ship-check", folder, run_id, run_id).out
    assert "identical weights" in maatml("ship-check", folder, run_of(folder, "good"), run_id).out


def test_replay_evaluates_both_again_and_touches_neither_runs_evidence(folder, run_id):
    baseline = run_of(folder, "fair")
    evidence = {path: path.read_bytes() for path in folder.glob("output/eval/*.json")}
    with_benchmark(folder, scored_rows("next", 200))
    assert "--replay" in maatml("ship-check", folder, run_id, baseline, code=1).out
    verdict = steps.ship_check(folder, run_id, baseline, replay=True)
    assert verdict.ship
    assert verdict.benchmark_version == steps.prepare(folder).benchmark_version
    assert len(list(folder.glob("output/eval/replay/*.json"))) == 2
    assert {path: path.read_bytes() for path in folder.glob("output/eval/*.json")} == evidence

    steps.evaluate(folder, run_id)
    assert not steps.ship_check(folder, run_id, baseline).population.passed


@pytest.mark.parametrize(
    ("column", "failed"),
    [("flat", ("no_pathology", "beats_constant")), ("poor", ("beats_constant",)), ("good", ())],
)
def test_a_model_must_work_to_ship_on_its_own_floors(tmp_path, column, failed):
    echo_folder(tmp_path, "gates:")
    run_of(tmp_path, column)
    steps.derive_gates(tmp_path, write=True)
    assert steps.evaluate(tmp_path, gate=True).gates.passed
    verdict = steps.ship_check(tmp_path)
    assert (verdict.self_derived, verdict.absolute.failed, verdict.ship) == (True, failed, not failed)
    maatml("export", tmp_path, code=2 if failed else 0)
    assert (
        steps.run(tmp_path, overrides=[f"training.column={column}", "training.seed=1"]).gates.failed == failed
    )


def test_the_blind_rows_are_spent_once(folder):
    assert steps.evaluate(folder, blind=True).rows == 100
    blind = folder / "blind.jsonl"
    os.utime(blind)
    assert "--force" in maatml("evaluate", folder, "--blind", code=2).err
    blind.write_text("\n" + "".join(reversed(blind.read_text().splitlines(keepends=True))))
    steps.prepare(folder)
    assert "--force" in maatml("evaluate", folder, "--blind", code=2).err
    run_of(folder, "good")
    assert "--force" in maatml("evaluate", folder, "--blind", code=2).err
    steps.evaluate(folder, blind=True, force=True)
    assert [look.forced for look in Ledger(Output(folder)).looks() if look.is_spend] == [False, True]


def test_of_two_blinds_at_once_one_is_a_repeat(folder):
    def attempt(_):
        try:
            return steps.evaluate(folder, blind=True).gates.status
        except Refusal:
            return "refused"

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(attempt, range(2))) == ["pass", "refused"]


def test_the_spend_is_recorded_before_any_row_is_scored(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("maatml.engine.prediction.predict", lambda *_: 1 / 0)
        maatml("evaluate", folder, "--blind", code=3)
    assert "--force" in maatml("evaluate", folder, "--blind", code=2).err
    assert "has no Report" in maatml("ship-check", folder, code=1).out


def test_a_failed_blind_blocks_shipping(folder):
    write_rows(folder / "hard.jsonl", [row | {"good": row["poor"]} for row in scored_rows("hard", 100)])
    edit(folder, "blind.jsonl", "hard.jsonl")
    steps.prepare(folder)
    maatml("evaluate", folder, "--blind", code=1)
    maatml("evaluate", folder, "--gate")
    assert "on the blind rows, accuracy" in maatml("ship-check", folder, code=1).out
    maatml("export", folder, code=2)
    maatml("run", folder, code=1)


@pytest.mark.parametrize(("swapped", "words"), [(False, "was changed"), (True, "no Report of its own")])
def test_a_failed_blind_is_not_undone_through_its_report(folder, run_id, swapped, words):
    write_rows(folder / "blind.jsonl", [row | {"good": row["poor"]} for row in scored_rows("hard", 100)])
    steps.prepare(folder)
    maatml("evaluate", folder, "--blind", code=1)
    report = folder / f"output/eval/{run_id}.blind.001.json"
    if swapped:
        shutil.copyfile(folder / f"output/eval/{run_id}.json", report)
    else:
        tamper(report)
    assert words in maatml("ship-check", folder, code=1).out
    maatml("export", folder, code=2)


def test_a_blank_baseline_is_no_first_release(folder, run_id):
    assert "there is no run ''" in maatml("ship-check", folder, run_id, "", code=2).err


def test_a_pass_does_not_outlive_a_stricter_isolation_of_the_same_benchmark(tmp_path):
    echo_folder(tmp_path)
    for name, camera in {"train": "shared", "val": "v", "test": "shared", "blind": "b"}.items():
        write_rows(tmp_path / f"{name}.jsonl", [row | {"camera": camera} for row in scored_rows(name, 60)])
    benchmark = steps.prepare(tmp_path).benchmark_version
    run_of(tmp_path, "good")

    write_rows(tmp_path / "train.jsonl", [row | {"camera": "new"} for row in scored_rows("train", 60)])
    steps.prepare(tmp_path)
    assert steps.ship_check(tmp_path).ship
    edit(tmp_path, "dataset:", "dataset:\n  isolation: {fields: [camera], policy: {benchmark: camera}}")
    assert steps.prepare(tmp_path).benchmark_version == benchmark
    assert "or their groups" in maatml("ship-check", tmp_path, code=1).out
    maatml("export", tmp_path, code=2)


def test_a_slice_is_compared_on_each_metric_that_limits_it(tmp_path):
    runs = pair(tmp_path, 200, (38, 11), "{recall: 0.5}\nslices: [site]")
    edit(
        tmp_path,
        "evaluation:",
        "quality_gate:\n  slices:\n    critical:\n"
        "      sure: {column: site, value: a, metric: precision, min: 0.1}\n"
        "      found: {column: site, value: a, metric: recall, min: 0.1}\n"
        "evaluation:",
    )
    assert "slice:site=a (precision) went from" in maatml("ship-check", tmp_path, *runs, code=1).out


def test_an_edited_report_leads_no_page_and_any_evaluation_replaces_it(folder, run_id):
    for report in folder.glob("output/eval/*.json"):
        tamper(report)
    assert "**NO VERDICT**" in Path(steps.report(folder).path).read_text()
    assert not steps.ship_check(folder).ship
    steps.evaluate(folder)
    assert steps.ship_check(folder).ship


def test_a_plugin_edited_while_run_trains_is_not_exported(tmp_path):
    folder = eventful_folder(tmp_path, "with (FOLDER / 'echo.py').open('a') as own: own.write('#')")
    with pytest.raises(Refusal, match="edited while this command ran"):
        steps.run(folder)
    assert not list(folder.glob("output/export/*"))


def test_a_handful_of_groups_does_not_hide_a_plain_regression(tmp_path):
    rows = [
        row | {"family": f"f{n % 3}", "fair": row["flat"] + (n % 3) ** 3 + 1}
        for n, row in enumerate(scored_rows("test", 90))
    ]
    echo_folder(tmp_path, "gates: {rmse: {max: 100}}", dataset="target_field: flat", test_rows=rows)
    edit(tmp_path, "architecture: echo", "architecture: echo_number")
    worse, better = run_of(tmp_path, "fair"), run_of(tmp_path, "good")
    assert "3 groups are too few" in maatml("ship-check", tmp_path, worse, better, code=1).out
    maatml("ship-check", tmp_path, better, worse)


@pytest.mark.parametrize("replay", [False, True])
def test_a_baseline_is_held_to_the_threshold_that_it_shipped_at(folder, run_id, replay):
    steps.export(folder)
    edit(folder, "{accuracy: 0.8}", "{recall: 0.2}\n  score_threshold: 0.8")
    candidate = steps.train(folder, seed=1).run_id
    for run in (candidate, run_id):
        steps.evaluate(folder, run)
    assert steps.ship_check(folder, candidate, run_id, replay=replay).delta.failed == ("delta:recall",)


def test_a_baseline_of_another_architecture_can_be_replayed(folder, run_id):
    edit(folder, "architecture: echo", "architecture: classifier\ntraining: {max_steps: 40}")
    edit(folder, "dataset:", "dataset:\n  features: [poor]")
    with_benchmark(folder, scored_rows("next", 200))
    verdict = steps.ship_check(folder, steps.train(folder).run_id, run_id, replay=True)
    assert verdict.delta.changes[0].baseline > 0.9 > verdict.delta.changes[0].candidate


def test_an_unconfirmed_budget_is_advisory(folder):
    edit(folder, "max: 0.1}", "max: 0.0}")
    verdict = steps.ship_check(folder)
    assert (verdict.ship, verdict.absolute.advisory_failed) == (True, ("budget:false_positive_rate",))


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        (scored_rows("blind", 99), 2),
        ([row | {"note": "new"} for row in scored_rows("blind", 100)], 2),
        (scored_rows("fresh", 100), 0),
    ],
    ids=["a row less", "a column more", "other rows"],
)
def test_blind_rows_stay_spent_through_small_edits(folder, rows, code):
    steps.evaluate(folder, blind=True)
    write_rows(folder / "blind.jsonl", rows)
    steps.prepare(folder)
    maatml("evaluate", folder, "--blind", code=code)


@pytest.mark.parametrize("has_shipped", [True, False])
def test_leaving_out_the_baseline_does_not_undo_a_regression(tmp_path, has_shipped):
    candidate, baseline = pair(tmp_path, 100, (6, 3), "{accuracy: 0.5}")
    if has_shipped:
        steps.export(tmp_path, baseline)
    assert "one row may be lost" in maatml("ship-check", tmp_path, candidate, baseline, code=1).out
    assert (
        f"refused against run {baseline}" in maatml("ship-check", tmp_path, candidate, code=has_shipped).out
    )
    maatml("export", tmp_path, "--run", candidate, code=2 * has_shipped)
    maatml("ship-check", tmp_path, candidate, baseline, "--max-regression", "0.05")
    assert not steps.export(tmp_path, candidate).manifest.gates.advisory_failed
