import json
import runpy
import shutil
from pathlib import Path

import jsonschema

from maatml import steps

EXAMPLE = Path(__file__).parents[3] / "examples" / "intents"
convert = runpy.run_path(str(EXAMPLE / "from_snips.py"))["convert"]


def rows_of(folder):
    files = sorted(folder.glob("datasets/*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def assert_runs(folder, base):
    schema = jsonschema.Draft202012Validator(json.loads((folder / "datasets/schema.json").read_text()))
    assert all(schema.is_valid(row["expected"]) for row in rows_of(folder))
    settings = [f"model_id={base()}", "max_steps=2", "generation.max_new_tokens=4"]
    steps.train(folder, overrides=[f"training.{setting}" for setting in settings])
    assert steps.evaluate(folder, split="val", limit=8).metrics["all_layers_pass_rate"] == 0


def test_the_example_meets_its_schema_and_runs(tmp_path, base):
    assert_runs(shutil.copytree(EXAMPLE, tmp_path / "intents"), base)


def test_it_runs_on_snips(tmp_path, base, real_data):
    convert(real_data / "snips", tmp_path / "snips")
    assert_runs(tmp_path / "snips", base)
    assert steps.prepare(tmp_path / "snips").populations["test"].rows == 700


def test_the_public_form_converts(tmp_path):
    source = tmp_path / "clone/2017-06-custom-intent-engines/PlayMusic"
    source.mkdir(parents=True)
    parts = [
        {"text": "play "},
        {"text": "\ud83c\udf55 ", "entity": "track"},
        {"text": "x", "entity": "track"},
    ]
    text = json.dumps({"PlayMusic": [{"data": parts}]}, ensure_ascii=False)
    for name in ("train_PlayMusic_full.json", "train_PlayMusic.json", "validate_PlayMusic.json"):
        (source / name).write_bytes(text.encode("utf-8", "surrogatepass"))
    convert(tmp_path / "clone", tmp_path / "snips")
    expected = {"intent": "PlayMusic", "slots": {"track": "\U0001f355"}}
    row = {"request": "play \U0001f355 x", "intent": "PlayMusic", "expected": expected}
    assert rows_of(tmp_path / "snips") == [row, row]
