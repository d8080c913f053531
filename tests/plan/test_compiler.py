import subprocess
import sys
import time

import pytest
from hydra import compose, initialize
from hydra.core.global_hydra import GlobalHydra

from maatml.errors import Refusal
from maatml.plan.compiler import compile_plan
from tests.support import maatml

BASE = "name: demo\narchitecture: classifier\ndataset:\n  seed_samples: rows.csv\n"


def folder_with(path, text=BASE, **groups):
    path.mkdir(exist_ok=True)
    (path / "model.yml").write_bytes(text.encode())
    for name, content in groups.items():
        file = path / "conf" / (name.replace("__", "/") + ".yaml")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)
    return path


def problems(folder, *overrides):
    with pytest.raises(Refusal) as refusal:
        compile_plan(folder, overrides)
    return refusal.value.problems


@pytest.mark.parametrize(
    ("addition", "line", "words"),
    [
        ("  isolaton: {}", 5, "Did you mean 'isolation'?"),
        ("  isolation:\n    fields: [camera]\n    polcy: {val: camera}", 7, "Did you mean 'policy'?"),
        ("training:\n  selct_by: accuracy", 6, "Did you mean 'select_by'?"),
        ("training:\n  select_by: acuracy", 6, "Did you mean 'accuracy'?"),
        ("evaluation:\n  gates:\n    acuracy: 0.9", 7, "Did you mean 'accuracy'?"),
        ("evaluation:\n  gates:\n    log_loss: 0.4", 7, "Write {max: 0.4}."),
        ("evaluation:\n  gates:\n    accuracy: 85", 7, "0.85"),
        ("evaluation:\n  gates:\n    accuracy: 0,85", 7, "must be a number"),
        ("evaluation:\n  gates:\n    accuracy: .nan", 7, "number"),
        ("evaluation:\n  gates:\n    accuracy:", 7, "needs a min or a max"),
        ("evaluation:\n  gates:\n    accuracy: {min: 0.9, tier: advisry}", 7, "Did you mean 'advisory'?"),
        ("evaluation:\n  gates:\n    'slice:site=a': 0.9", 7, "Add 'site' to evaluation.slices"),
        ("evaluation:\n  score_thresh: 0.2", 6, "Did you mean 'score_threshold'?"),
        ("evaluation:\n  validator: nothing", 6, "no validator is called 'nothing'"),
        ("epochs: 3", 5, "It belongs under 'training'."),
        ("trainng: {}", 5, "Did you mean 'training'?"),
        ("smoke:\n  max_step: 3", 6, "Did you mean 'max_steps'?"),
        ("  split_ratios: [1.2, -0.1, -0.1]", 5, "split_ratios"),
        ("  split_ratios: [0.5, 0.1, 0.1]", 5, "add up to 0.7"),
        ("  prompt_spec: absent.json", 5, "there is no file 'absent.json'"),
        ("plugins: [./absent]", 5, "there is no plugin at './absent'"),
        ("training:\n  epochs: ${oc.env:EPOCHS}", 6, "no ${...} interpolation"),
        ("name: again", 5, "set twice, on lines 1 and 5"),
        ("training:\n\tepochs: 3", 6, "Use spaces, not tabs."),
        ("training:\n\xa0\xa0epochs: 3", 6, "no-break space"),
        ("defaults: [trainer: gup]", 5, "cannot be composed"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_fix(tmp_path, addition, line, words):
    problem = problems(folder_with(tmp_path, BASE + addition))[0]
    assert (problem.file, problem.line) == ("model.yml", line)
    assert problem.source == (BASE + addition).splitlines()[line - 1].strip()
    assert words in str(problem)


def test_all_problems_come_in_one_go(tmp_path):
    text = BASE + "  grup_by: a\ntraining: {epoch: 1}\nevaluation:\n  slics: [a]\n  gates: {acuracy: 0.9}\n"
    assert [problem.line for problem in problems(folder_with(tmp_path, text))] == [5, 6, 8, 9]


@pytest.mark.parametrize(
    "typed", ["yes", "no", "0123", "1.10", "695e0514", "12:30", "${price}", "???", "Zürich"]
)
def test_text_stays_as_it_was_typed(tmp_path, typed):
    in_file = compile_plan(folder_with(tmp_path, f"{BASE}  positive_label: {typed}\nversion: {typed}\n")).plan
    overridden = compile_plan(tmp_path, [f"task={typed}", f"dataset.features=[{typed.strip('${}')},b]"]).plan
    assert in_file.dataset.positive_label == in_file.version == overridden.task == typed
    assert overridden.dataset.features == (typed.strip("${}"), "b")


def test_no_secret_reaches_the_plan(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    folder = folder_with(tmp_path, BASE + "description: ${oc.env:TOKEN}\n")
    shown = maatml("plan", folder, "task=${oc.env:TOKEN}", "--json")
    assert "hunter2" not in shown.out
    assert shown.json["plan"]["description"] == "${oc.env:TOKEN}"
    folder_with(tmp_path, BASE + "defaults: [trainer: '${oc.env:TOKEN}']\n")
    assert "hunter2" not in maatml("plan", folder, code=2).err


def test_the_hash_follows_the_values_and_not_their_spelling_or_place(tmp_path):
    def hash_of(name, rate):
        return compile_plan(folder_with(tmp_path / name, f"{BASE}training:\n  learning_rate: {rate}\n")).hash

    assert hash_of("a", "1e-5") == hash_of("b", "1.0e-5") == hash_of("c", "0.00001  # slow")
    assert hash_of("d", "1e-5") != compile_plan(folder_with(tmp_path / "e")).hash


def test_a_file_as_windows_saves_it_is_the_same_plan(tmp_path):
    saved = folder_with(tmp_path / "saved", "\ufeff" + BASE.replace("\n", "\r\n\r\n") + "evaluation:\r\n")
    assert compile_plan(saved).hash == compile_plan(folder_with(tmp_path / "clean")).hash


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)),
        "a: &a [*a]\n",
        "a: " + "[" * 3000 + "]" * 3000,
        "# " + "x" * 300_000,
    ],
    ids=["aliases", "cycle", "depth", "size"],
)
def test_oversized_configuration_is_refused(tmp_path, text):
    started = time.process_time()
    (problem,) = problems(folder_with(tmp_path, BASE + text))
    assert any(limit in problem.message for limit in ("50,000 values", "32 levels", "256 KiB"))
    assert time.process_time() - started < 20  # Unchecked, the aliases alone would take hours.


def test_each_value_knows_its_origin(tmp_path):
    text = BASE + "defaults: [recipe: quick, logger: none]\ntraining:\n  seed: 3\n"
    recipes = {
        "recipe__quick": "# @package training\nseed: 1\nmax_steps: 5\n",
        "recipe__slow": "# @package _global_\ntraining: {max_steps: 50}\n",
    }
    folder = folder_with(tmp_path, text, **recipes)
    shown = maatml("plan", folder, "+training.epochs=2", "--set", "trainer=cpu", "--json").json
    origins = shown["origins"]
    assert origins["training.seed"] == "model.yml:7"
    assert origins["training.max_steps"] == "conf/recipe/quick.yaml:3"
    assert origins["training.epochs"] == "override"
    assert origins["trainer.device"].startswith("maatml:conf/trainer/cpu.yaml:")
    assert origins["dataset.split_ratios"] == "default"
    assert (shown["plan"]["training"]["seed"], shown["plan"]["logger"]["kind"]) == (3, "none")
    assert compile_plan(folder, ["recipe=slow"]).plan.training.max_steps == 50
    assert (
        compile_plan(folder, ["~recipe", "~training.seed"]).plan.training
        == compile_plan(folder_with(tmp_path / "bare")).plan.training
    )
    assert not (folder / "output").exists()


def test_a_group_that_touches_evaluation_is_a_departure(tmp_path):
    folder = folder_with(tmp_path, trial__lax="# @package evaluation\ngates: {accuracy: 0.1}\n")
    assert ("evaluation", "gates", "accuracy", "min") in compile_plan(folder, ["trial=lax"]).departures
    assert not compile_plan(folder, ["trainer=cpu", "training.seed=4", "logger=none"]).departures


def test_a_slice_gate_can_be_overridden(tmp_path):
    folder = folder_with(tmp_path, BASE + "evaluation: {slices: [camera]}\n")
    overrides = [
        "evaluation.gates.slice:camera=G3.5=0.8",
        "evaluation.gates.slice:camera=Zürich={max:0.4,metric:brier}",
    ]
    gates = compile_plan(folder, overrides).plan.evaluation.gates
    assert gates["slice:camera=G3.5"].min == 0.8
    assert (gates["slice:camera=Zürich"].max, gates["slice:camera=Zürich"].metric) == (0.4, "brier")


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("training.epoch=3", "Did you mean 'epochs'?"),
        ("trainer=gpuu", "Did you mean 'gpu'?"),
        ("training.epochs=1,2", "--multirun"),
        ("dataset.features=[a,b", "cannot be read"),
        ("epochs", "Write key=value"),
        ("~training.epochs", "is not set"),
    ],
)
def test_a_bad_override_is_refused(tmp_path, override, words):
    (problem,) = problems(folder_with(tmp_path), override)
    assert problem.source == override
    assert words in str(problem)


def test_the_threshold_key_can_be_renamed(tmp_path):
    text = BASE + "evaluation:\n  cut: 0.3\n  operating_point: {threshold_key: cut}\n"
    compiled = compile_plan(folder_with(tmp_path, text))
    assert compiled.plan.evaluation.score_threshold == compiled.plan.values()["evaluation"]["cut"] == 0.3
    assert "unknown key" in problems(tmp_path, "evaluation.score_threshold=0.1")[0].message


def test_smoke_is_laid_over_training(tmp_path):
    plan = compile_plan(
        folder_with(tmp_path, BASE + "training: {seed: 5, max_steps: 900}\nsmoke: {epochs: 1}\n")
    ).plan
    assert (plan.smoke.training.seed, plan.smoke.training.epochs, plan.smoke.training.max_steps) == (
        5,
        1,
        None,
    )
    assert plan.training.max_steps == 900


def test_folders_do_not_see_each_others_plugins(tmp_path):
    first = folder_with(tmp_path / "first", BASE + "plugins: [mine.py]\nevaluation: {validator: mine}\n")
    (first / "mine.py").write_text(
        "from maatml.registry import *\n@register_validator('mine')\ndef v(o, r): ...\n"
    )
    assert compile_plan(first).wiring.validator
    assert (
        "no validator"
        in problems(folder_with(tmp_path / "second", BASE + "evaluation: {validator: mine}\n"))[0].message
    )
    (first / "mine.py").write_text("\n\n1 / 0\n")
    assert problems(first)[0].line == 3
    assert sorted(path.name for path in first.iterdir()) == ["mine.py", "model.yml"]


def test_it_compiles_inside_another_hydra_app(tmp_path):
    with initialize(version_base=None):
        theirs = GlobalHydra.instance().hydra
        assert compile_plan(folder_with(tmp_path), ["trainer=cpu"]).plan.trainer.device == "cpu"
        assert GlobalHydra.instance().hydra is theirs
        assert compose(overrides=["+a=1"]).a == 1


def test_commands_that_need_no_model_never_import_torch(tmp_path):
    maatml("init", tmp_path / "d", "--example", "detector")
    script = """
import sys
from maatml.cli import main
for words in (["--help"], ["plan", "d"], ["diff", "d", "d"], ["schema"], ["prepare", "d"], ["runs", "d"]):
    assert main(words) == 0, words
assert not {"torch", "lightning", "transformers", "scipy.stats"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)


def test_the_schema_accepts_the_examples_and_catches_a_typo(tmp_path):
    from jsonschema import Draft202012Validator
    from ruamel.yaml import YAML

    for example in ("tickets", "detector"):
        maatml("init", tmp_path / example, "--example", example)
        validator = Draft202012Validator(maatml("schema", tmp_path / example).json)
        document = YAML(typ="safe").load(tmp_path / example / "model.yml")
        validator.validate(document)
        assert not validator.is_valid(document | {"training": {"epoch": 3}})


@pytest.mark.parametrize(
    "override",
    [
        "distill.api_key_env=sk-hunter2",
        "+distill.api_key=hunter2",
        "distill.endpoint=http://me:hunter2@localhost",
    ],
)
def test_a_misplaced_secret_is_not_echoed(tmp_path, override):
    assert "hunter2" not in maatml("plan", folder_with(tmp_path), override, "--json", code=2).out
