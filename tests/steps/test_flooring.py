import shutil

import pytest
from statsmodels.stats.proportion import proportion_confint

from maatml import steps
from tests.steps.scenes import with_metrics
from tests.support import echo_folder, edit, maatml, scored_rows, write_rows


def evaluated(folder, k, n, evaluation="gates:", **fields):
    """A run that gets k of n test rows right. Each of `fields` gives a row's cell from its number."""
    rows = scored_rows("test", n)
    for number, row in enumerate(rows):
        row["good"] = 0.9 if (row["expected"] == "yes") == (number < k) else 0.1
        row |= {name: cell(number) for name, cell in fields.items()}
    echo_folder(folder, evaluation, test_rows=rows)
    run = steps.train(folder)
    steps.evaluate(folder)
    return run.run_id


@pytest.mark.parametrize(
    ("k", "n", "floor", "note"), [(66, 71, 0.84, "0.930, w95 0.846"), (401, 414, 0.94, "0.969, w95 0.947")]
)
def test_a_floor_is_the_wilson_bound_with_its_derivation(tmp_path, k, n, floor, note):
    run_id = evaluated(tmp_path, k, n)
    before = (tmp_path / "model.yml").read_text()
    assert (
        maatml("gates", "derive", tmp_path, "--run", run_id, "--json").json["floors"]["accuracy"]["min"]
        == floor
    )
    assert (tmp_path / "model.yml").read_text() == before
    derived = steps.derive_gates(tmp_path, write=True)
    written = f"    accuracy: {floor}  # {k}/{n} = {note}, from {run_id}\n"
    written += f'  gates_benchmark: "{derived.benchmark}"\n'
    assert (tmp_path / "model.yml").read_text() == before + written
    assert steps.evaluate(tmp_path, gate=True, strict_population=True).gates.self_derived


def test_a_perfect_score_in_ten_groups_is_no_certainty(tmp_path):
    evaluated(tmp_path, 200, 200, family=lambda n: n // 20, block=lambda n: n // 100)
    floor = steps.derive_gates(tmp_path).floors["accuracy"]
    assert floor.min <= proportion_confint(200, 200, method="wilson")[0]
    assert (floor.cluster_by, floor.interval.groups) == ("family", 10)
    assert (
        "2 groups, under --min-groups 3"
        in steps.derive_gates(tmp_path, cluster_by="block").refused["accuracy"]
    )
    assert "Did you mean 'block'?" in maatml("gates", "derive", tmp_path, "--cluster-by", "blok", code=2).err


def test_write_leaves_thin_unnamed_and_stricter_gates_alone(tmp_path):
    gates = "{accuracy: 0.1, recall: 0.99, 'slice:few=true': 0.2, brier: {max: 0.9, tier: advisory}}"
    evaluated(tmp_path, 180, 200, f"slices: [few]\ngates: {gates}", few=lambda n: n < 10)

    def limits():
        gates = steps.plan(tmp_path).plan["evaluation"]["gates"]
        return [gate["min"] or gate["max"] for gate in gates.values()]

    steps.derive_gates(tmp_path, metrics=["accuracy"], write=True)
    assert limits() == [0.85, 0.99, 0.2, 0.9]
    derived = steps.derive_gates(tmp_path, write=True)
    assert (list(derived.refused), list(derived.kept)) == (["slice:few=true"], ["recall"])
    assert limits()[:3] == [0.85, 0.99, 0.2]
    assert derived.floors["brier"].observed < limits()[3] < 0.2
    steps.derive_gates(tmp_path, write=True, allow_lower=True, min_n=10)
    assert limits()[:3] == [0.85, 0.82, 0.72]
    assert (tmp_path / "model.yml").read_text().count("accuracy: 180/200") == 1


def test_over_several_runs_the_lowest_floor_stands(folder, run_id):
    weaker = steps.train(folder, overrides=["training.column=fair"]).run_id
    steps.evaluate(folder)
    floor = maatml("gates", "derive", folder, "--run", run_id, weaker, "--json").json["floors"]["accuracy"]
    assert floor["min"] == steps.derive_gates(folder, [weaker]).floors["accuracy"].min
    assert (floor["runs"], floor["count"]["n"]) == ([run_id, weaker], 200)


def test_a_plugins_opaque_metric_gets_a_bootstrap_ceiling(tmp_path):
    with_metrics(tmp_path, "{'odd': 1 - k / n}", "{odd: {max: 1}}")
    report = steps.evaluate(tmp_path)
    ceiling = steps.derive_gates(tmp_path).floors["odd"].max
    assert ceiling == pytest.approx(1 - report.intervals["accuracy"].lower, abs=0.03)
    assert ceiling > report.metrics["odd"]


@pytest.mark.parametrize(
    "how", [["--limit", "100"], ["evaluation.score_threshold=0.4"], ["--split", "val"], "smoke"]
)
def test_only_release_evidence_gives_floors(folder, how):
    run_id = steps.train(folder, smoke=how == "smoke", seed=1).run_id
    maatml("evaluate", folder, "--checkpoint", run_id, *([] if how == "smoke" else how))
    assert "release evidence" in maatml("gates", "derive", folder, "--run", run_id, code=2).err


def test_floors_name_their_population(folder):
    steps.derive_gates(folder, write=True)
    write_rows(folder / "test_v2.jsonl", scored_rows("next", 200))
    edit(folder, "test.jsonl", "test_v2.jsonl")
    steps.prepare(folder)
    warned = maatml("evaluate", folder, "--gate", "--json", code=None)
    assert warned.json["gates"]["population_mismatch"]
    assert "derived on benchmark" in warned.err
    maatml("evaluate", folder, "--gate", "--strict-population", code=2)


def test_a_gate_is_derived_until_it_is_retyped(folder, run_id):
    floor = steps.derive_gates(folder, write=True).floors["accuracy"].min
    assert steps.plan(folder).gates == {"accuracy": f"derived from {run_id}"}
    shutil.rmtree(folder / "output")
    assert steps.plan(folder).gates == {"accuracy": f"derived from {run_id}"}
    edit(folder, f"accuracy: {floor}", "accuracy: 0.6")
    assert steps.plan(folder).gates == {"accuracy": "typed"}
