import json
import shutil
import subprocess
import sys

import pytest
import torch
from peft import AutoPeftModelForCausalLM, PeftModel
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from maatml import steps
from maatml.engine.pretrained import Source
from maatml.errors import Refusal
from maatml.plan.compiler import compile_plan
from maatml_language.causal import CausalLearner
from maatml_language.predictor import CausalPredictor
from tests.plugins.language import tiny
from tests.support import maatml, write_rows

MODEL = """
name: tiny
architecture: {architecture}
base_model: base
dataset: {{seed_samples: train.jsonl, val_samples: val.jsonl, benchmark_samples: test.jsonl,
           split_ratios: [1, 0, 0]}}
training: {{max_steps: 6, batch_size: 4, learning_rate: 0.01, max_input_tokens: 24}}
evaluation: {{gates: {{all_layers_pass_rate: 0.8}}}}
"""
LEARN = ["training.max_steps=80", "training.batch_size=8"]
DROPOUT = "training.lora.dropout=0.2"


def rows(numbers):
    return [{"request": f"{n} {'ab'[n % 2] * 3}", "expected": {"k": "ab"[n % 2]}} for n in numbers]


def model_folder(folder, base, architecture="causal_sft"):
    shutil.copytree(base, folder / "base")
    for name, first in (("train", 0), ("val", 1), ("test", 2)):
        write_rows(folder / f"{name}.jsonl", rows(range(10 + first, 40 if first else 99, 3)))
    (folder / "model.yml").write_text(MODEL.format(architecture=architecture))
    return folder


@pytest.fixture
def folder(tmp_path, base):
    return model_folder(tmp_path / "tiny", base())


def served(model, export, request):
    """As someone would serve the export without maatml."""
    tokenizer = AutoTokenizer.from_pretrained(export)
    chat = [{"role": "user", "content": request}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    written = model.generate(**inputs)[0, inputs["input_ids"].shape[1] :]
    return tokenizer.decode(written, skip_special_tokens=True).strip()


@pytest.mark.parametrize("setting", ["lora.save_mode=merged", "lora.save_mode=adapter", "lora.enabled=false"])
def test_it_learns_and_its_export_stands_alone(folder, tmp_path, setting):
    run = steps.train(folder, overrides=[*LEARN, f"training.{setting}"])
    assert len(run.facts["base_model_revision"]) == 64
    moved, export = folder.rename(tmp_path / "moved"), tmp_path / "export"
    maatml("evaluate", moved, "--gate")
    maatml("export", moved, "--out", export)
    shutil.rmtree(moved)

    assert not [file for file in export.rglob("*.json") if str(tmp_path) in file.read_text()]
    assert [it["prediction"] for it in steps.predict(export, rows([50, 53]))] == ['{"k":"a"}', '{"k":"b"}']
    if "adapter" in setting:
        model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(export / "base"), export)
    else:
        model = AutoModelForCausalLM.from_pretrained(export)
    assert served(model, export, "53 bbb") == '{"k":"b"}'


def test_seq2seq_learns_to_write_the_braces_that_its_vocabulary_lacks(tmp_path):
    folder = model_folder(tmp_path / "tiny", tiny.t5(tmp_path / "t5"), "seq2seq")
    steps.train(folder, overrides=LEARN)
    maatml("evaluate", folder, "--gate")
    export = steps.export(folder).path
    tokenizer, model = AutoTokenizer.from_pretrained(export), AutoModelForSeq2SeqLM.from_pretrained(export)
    written = model.generate(**tokenizer("53 bbb", return_tensors="pt"))[0]
    assert tokenizer.decode(written, skip_special_tokens=True) == '{"k":"b"}'
    assert steps.predict(export, [{"request": "a" * 99}])[0]["input_truncated"]
    with pytest.raises(Refusal, match="cannot write 2 of the characters"):
        steps.train(folder, overrides=["training.lora.enabled=true"])


def test_a_larger_vocabulary_keeps_an_output_layer_that_is_not_tied(tmp_path):
    file = tiny.t5(tmp_path / "t5") / "model.safetensors"
    weights = load_file(file)
    head = torch.randn_like(weights["shared.weight"])
    save_file(weights | {"lm_head.weight": head}, file, {"format": "pt"})
    folder = model_folder(tmp_path / "tiny", file.parent, "seq2seq")
    run = steps.train(folder, overrides=["training.learning_rate=0", "training.max_steps=1"])
    saved = AutoModelForSeq2SeqLM.from_pretrained(folder / "output/runs" / run.run_id / run.weights)
    assert saved.lm_head.weight[:-2].equal(head)


def test_seq2seq_takes_adapters_and_beams(tmp_path):
    folder = model_folder(tmp_path / "tiny", tiny.t5(tmp_path / "t5"), "seq2seq")
    write_rows(folder / "train.jsonl", [row | {"expected": "a"} for row in rows(range(10, 99, 3))])
    settings = ["lora.enabled=true", "lora.save_mode=adapter", "generation.num_beams=2", "max_steps=30"]
    steps.train(folder, overrides=[f"training.{setting}" for setting in settings])
    assert steps.predict(steps.export(folder, ungated=True).path, rows([5]))[0]["prediction"] == "a"


def test_all_linear_means_unset_and_is_joined_with_nothing(folder):
    assert compile_plan(folder, ["training.lora.target_modules=all-linear"]).hash == compile_plan(folder).hash
    with pytest.raises(Refusal, match="cannot be joined"):
        compile_plan(folder, ["training.lora.target_modules=[all-linear,lm_head]"])


def test_a_lack_of_memory_is_named(folder):
    assert "can't allocate memory" in maatml("train", folder, f"training.lora.r={2**50}", code=3).err


def test_weights_that_cannot_be_written_are_refused_with_the_cause(folder, monkeypatch):
    monkeypatch.setattr(CausalLearner, "save", lambda *_: save_file({}, folder / "absent/weights"))
    assert "No such file or directory" in maatml("train", folder, code=2).err


def test_the_report_counts_cut_inputs_and_answers(folder):
    write_rows(folder / "test.jsonl", [*rows([12, 15]), {"request": "a" * 99, "expected": {"k": "a"}}])
    steps.train(folder, overrides=["training.generation.max_new_tokens=1", "training.max_steps=1"])
    report = maatml("evaluate", folder, "--json").json
    assert report["extras"]["flags"] == {"input_truncated": 1, "answer_cut_off": 3}


@pytest.mark.parametrize("mode", ["merged", "adapter"])
def test_select_by_loads_the_base_once_and_any_checkpoint_stands_alone(folder, monkeypatch, mode):
    loads, load = [], Source.model
    monkeypatch.setattr(Source, "model", lambda *given, **how: loads.append(1) or load(*given, **how))
    selecting = ["training.select_by=all_layers_pass_rate", f"training.lora.save_mode={mode}"]
    run = steps.train(folder, overrides=selecting)
    assert (len(run.selection.scores), len(loads)) == (3, 2), "once to train, and once to select"

    shutil.rmtree(folder / "base")
    first, second = (folder / "output/runs" / run.run_id / f"checkpoint-{step}/model" for step in (2, 4))
    task = run.task.restore(compile_plan(folder).wiring.architecture, folder)
    logits = []
    for checkpoints in ([first], [second], [first, second]):
        predictor = CausalPredictor(task)
        for checkpoint in checkpoints:
            predictor.load(checkpoint, "cpu")
        logits.append(predictor.writer.model(torch.tensor([[5, 6]])).logits)
    assert logits[2].equal(logits[1])
    assert not logits[2].allclose(logits[0])


def interrupt(patch, owner, method, call):
    """Make the numbered call of a method raise. Returns the calls so far."""
    calls, real = [], getattr(owner, method)

    def counted(self, *given):
        calls.append((self, *given))
        if len(calls) == call:
            raise KeyboardInterrupt
        return real(self, *given)

    patch.setattr(owner, method, counted)
    return calls


def test_seed_0_repeats_and_a_resumed_run_is_the_unbroken_one(folder, monkeypatch):
    settings = [DROPOUT, "training.grad_accum=2", "training.grad_checkpointing=true"]
    whole, again, other = (steps.train(folder, seed=seed, overrides=settings) for seed in (0, 0, 1))
    assert whole.weights_hash == again.weights_hash != other.weights_hash
    interrupt(monkeypatch, CausalLearner, "training_step", 7)
    with pytest.raises(KeyboardInterrupt):
        steps.train(folder, seed=0, overrides=settings)
    assert steps.train(folder, resume="latest").weights_hash == whole.weights_hash


def test_a_run_does_not_resume_on_another_base_model(folder, monkeypatch):
    interrupt(monkeypatch, CausalLearner, "training_step", 4)
    with pytest.raises(KeyboardInterrupt):
        steps.train(folder)
    tiny.causal(folder / "base", initializer_range=0.1)
    with pytest.raises(Refusal, match="base model has changed"):
        steps.train(folder, resume="latest")


def test_accumulating_changes_no_loss_and_the_model_trains_in_training_mode(folder, monkeypatch):
    modes, loss = [], CausalLearner.loss

    def watched(self, batch):
        modes.append(all(module.training for module in self.modules()))
        return loss(self, batch)

    monkeypatch.setattr(CausalLearner, "loss", watched)
    write_rows(folder / "train.jsonl", [{"request": f"r{n}", "expected": "a" * n} for n in range(1, 9)])
    whole, parts = (
        steps.train(folder, overrides=[f"training.batch_size={8 // count}", f"training.grad_accum={count}"])
        for count in (1, 4)
    )
    assert modes[0]
    assert parts.curve[-1] == pytest.approx(whole.curve[-1], rel=1e-3)


def test_two_processes_train_as_one_does(folder):
    one, two = (
        steps.train(folder, overrides=[f"training.batch_size={4 // count}", f"trainer.devices={count}"])
        for count in (1, 2)
    )
    assert two.curve[-1] == pytest.approx(one.curve[-1], rel=1e-3)


def test_bf16_trains_and_is_saved_as_bf16(folder):
    run = steps.train(folder, overrides=["training.precision=bf16", "training.max_steps=-1"])
    saved = folder / "output/runs" / run.run_id / run.weights
    assert AutoModelForCausalLM.from_pretrained(saved).dtype == torch.bfloat16
    assert run.curve[-1][2] < run.curve[0][2]
    maatml("evaluate", folder)


def test_an_interrupted_evaluation_resumes(folder, monkeypatch):
    steps.train(folder)
    monkeypatch.setattr(CausalPredictor, "chunk_rows", 4)
    calls = interrupt(monkeypatch, CausalPredictor, "predict", 2)
    with pytest.raises(KeyboardInterrupt):
        steps.evaluate(folder)
    steps.evaluate(folder)
    assert [len(call[1]) for call in calls] == [4, 4, 4, 2]


def test_an_adapter_over_a_hub_model_pins_its_commit(folder, tmp_path, monkeypatch):
    from huggingface_hub import constants

    repository, commit = tmp_path / "hub/models--team--tiny", "c0" * 20
    shutil.move(folder / "base", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    run = steps.train(folder, overrides=["training.model_id=team/tiny", "training.lora.save_mode=adapter"])
    export = tmp_path / "export"
    steps.export(folder, out=export, ungated=True)
    (repository / "refs/main").write_text("d1" * 20)

    assert run.facts["base_model_revision"] == commit
    assert json.loads((export / "adapter_config.json").read_text())["revision"] == commit
    assert [file.name for file in export.rglob("*.safetensors")] == ["adapter_model.safetensors"]
    [answer] = steps.predict(export, rows([53]))
    model = AutoPeftModelForCausalLM.from_pretrained(export, dtype=torch.float32)
    model.generation_config = model.generation_config.from_pretrained(export)
    assert served(model, export, "53 bbb") == answer["prediction"]


def test_weights_in_a_pickle_and_the_wrong_kind_of_model_are_refused(folder, tmp_path):
    with pytest.raises(Refusal, match="architecture: seq2seq"):
        steps.train(folder, overrides=[f"training.model_id={tiny.t5(tmp_path / 't5')}"])
    (folder / "base/model.safetensors").rename(folder / "base/pytorch_model.bin")
    with pytest.raises(Refusal, match="safetensors"):
        steps.train(folder)


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setattr("maatml.errors.find_spec", lambda name: None if name == "peft" else name)
    assert "'hf' extra" in maatml("train", folder, code=2).err


def test_registering_imports_nothing_heavy():
    check = "import maatml_language, sys; assert not {'torch', 'transformers', 'numpy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.safetensors", lambda held: held[:5000], "cannot load"),
        ("tokenizer.json", lambda _: b"{}", "cannot load"),
        ("config.json", lambda held: held.replace(b'_size": 64', b'_size": 48'), "not of the size"),
    ],
)
def test_a_damaged_base_model_is_refused(folder, file, damage, message):
    (folder / "base" / file).write_bytes(damage((folder / "base" / file).read_bytes()))
    assert message in maatml("train", folder, code=2).err


def test_a_base_model_that_is_absent_or_has_anothers_tokenizer_is_refused(folder):
    assert "no such folder" in maatml("train", folder, "training.model_id=./absent", code=2).err
    tiny.causal(folder / "base", vocab_size=50)
    assert "its tokenizer has 104 tokens" in maatml("train", folder, code=2).err


def test_features_are_refused_and_not_ignored(folder):
    for name in ("train", "val", "test"):
        write_rows(folder / f"{name}.jsonl", [{"request": name, "size": 1, "expected": "a"}])
    assert "would ignore dataset.features" in maatml("train", folder, "dataset.features=[size]", code=2).err


def test_an_answer_in_parts_is_judged_as_the_text_that_was_learnt(folder):
    for name, numbers in {"train": range(10, 60, 2), "val": [11, 13], "test": [21, 33, 45]}.items():
        answer = {"role": "assistant", "content": [{"type": "text", "text": "a"}]}
        chats = [[{"role": "user", "content": f"q{n}"}, answer] for n in numbers]
        write_rows(folder / f"{name}.jsonl", [{"messages": chat} for chat in chats])
    steps.train(folder, overrides=["training.max_steps=30", "training.lora.enabled=false"])
    assert maatml("evaluate", folder, "--json").json["metrics"]["all_layers_pass_rate"] == 1


def test_a_constant_model_fails_its_smoke_run(folder):
    write_rows(folder / "train.jsonl", [row | {"expected": "a"} for row in rows(range(10, 99, 3))])
    with (folder / "model.yml").open("a") as file:
        file.write("smoke: {max_steps: 30, lora: {enabled: false}, gates: {output_nonempty_rate: 0.5}}\n")
    [failed] = steps.run(folder, smoke=True).gates.failed
    assert failed.startswith("pathology:")
