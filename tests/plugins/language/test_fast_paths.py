"""Each fast path gives the loss, gradients and text that transformers gives for one row at a time."""

import gc
import weakref
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from maatml.engine.products import fast_products
from maatml.registry import Decoding
from maatml_language import greedy
from maatml_language.decoder import Decoder, Example
from maatml_language.fused import cross_entropy
from maatml_language.predictor import CausalPredictor
from tests.plugins.language import tiny

REQUESTS = ["x", "hello there", "hello", "hello", "abab abab abab", "what is it?"]
ROWS = [{"request": request, "expected": request[::-2] + "!"} for request in REQUESTS]
LONG = "a system prompt that runs on past the window"
CASES = [
    *((kind, "be brief", True) for kind in ("llama", "qwen2", "qwen3", "gpt2", "mistral", "gemma3_text")),
    ("mixtral", "be brief", True),
    ("llama", "", True),
    ("llama", LONG * 4, True),
    *((kind, LONG * 10, True) for kind in ("llama", "gpt2")),
    ("mistral", LONG, False),
    ("gemma3_text", LONG, False),
    *((kind, "be brief", False) for kind in ("gemma2", "bloom", "lfm2")),
]
IDS = [f"{kind}-{len(system)}" for kind, system, _ in CASES]


@pytest.fixture(autouse=True, scope="module")
def as_in_the_engine():
    with fast_products(torch.device("cpu")):
        yield


def own_loss(model, examples):
    """The loss as transformers works it out, of each row alone."""
    total = sum(
        model(torch.tensor([prompt + answer]), labels=torch.tensor([[-100] * len(prompt) + answer])).loss
        * len(answer)
        for prompt, answer in examples
    )
    return total / sum(len(answer) for _, answer in examples)


def gradients(model, loss):
    trained = [it for it in model.parameters() if it.requires_grad]
    return torch.cat([it.flatten() for it in torch.autograd.grad(loss, trained)])


def shapes_fed(model):
    shapes = []
    model.get_input_embeddings().register_forward_hook(lambda _, fed, __: shapes.append(fed[0].shape))
    return shapes


def assert_same_loss_and_gradients(model, loss, plain, examples):
    expected = own_loss(plain, examples)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    ours, theirs = gradients(model, loss), gradients(plain, expected)
    assert (ours - theirs).norm() < 1e-4 * theirs.norm()


def assert_same_step(fast, plain):
    examples = fast.encode(ROWS)
    assert_same_loss_and_gradients(fast.model, fast.loss(examples), plain.model, examples)


@pytest.mark.parametrize(("kind", "system", "packs"), CASES, ids=IDS)
def test_a_step_has_the_plain_loss_and_gradients(base, learner, kind, system, packs):
    fast, plain = (learner(base(kind), ROWS, system, fast_paths=fast) for fast in (True, False))
    shapes = shapes_fed(fast.model)
    assert_same_step(fast, plain)
    [(rows, tokens)] = shapes
    assert rows == (1 if packs else len(ROWS))
    assert not packs or tokens < len(system) + 150, "the system prompt is computed once"


@pytest.mark.parametrize("system", ["brief", LONG * 10], ids=len)
@pytest.mark.parametrize("training", [{"lora": {"enabled": False}}, {"grad_checkpointing": True}], ids=str)
def test_so_has_full_fine_tuning_and_recomputing(base, learner, training, system):
    fast, plain = (learner(base("qwen3"), ROWS, system, fast_paths=it, **training) for it in (True, False))
    assert fast.decoder.reach
    assert_same_step(fast, plain)


@pytest.mark.parametrize("lora", [True, False])
def test_so_has_a_model_with_biases_in_every_layer(base, learner, lora):
    biased = base(mlp_bias=True, attention_bias=True)
    fast, plain = (learner(biased, ROWS, "hi", fast_paths=it, lora={"enabled": lora}) for it in (True, False))
    assert fast.decoder.reach
    assert_same_step(fast, plain)


@pytest.mark.parametrize(("config", "lora"), [({"attention_dropout": 0.3}, {}), ({}, {"dropout": 0.3})])
def test_dropout_acts_in_training_alone(base, learner, config, lora):
    fast = learner(base(**config), ROWS, "brief", lora=lora)
    examples = fast.encode(ROWS)
    assert fast.decoder.reach
    assert fast.loss(examples) != fast.loss(examples)
    assert_same_step(fast.eval(), learner(base(**config), ROWS, "brief", lora=lora, fast_paths=False).eval())


def test_a_model_on_the_fast_paths_is_freed_with_its_last_reference(base):
    decoder = Decoder(AutoModelForCausalLM.from_pretrained(base()), fast=True)
    gc.collect()
    layer = weakref.ref(decoder.model.model.layers[0])
    del decoder
    assert layer() is None


def test_bf16_packs_too_and_agrees_within_its_rounding(base, learner):
    fast, plain = (learner(base(), ROWS, "brief", fast_paths=it, precision="bf16") for it in (True, False))
    with torch.autocast("cpu", torch.bfloat16):
        losses = [it.loss(it.encode(ROWS)) for it in (fast, plain)]
    assert fast.decoder.reach
    assert losses[0].item() == pytest.approx(losses[1].item(), rel=0.01)
    assert torch.cosine_similarity(gradients(fast, losses[0]), gradients(plain, losses[1]), 0) > 0.99


def test_positions_that_stretch_with_the_batch_are_never_padded(base):
    rope = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 1e4}
    model = AutoModelForCausalLM.from_pretrained(base(), rope_parameters=rope, max_position_embeddings=40)
    decoder = Decoder(model, fast=True)
    assert (decoder.reach, decoder.ignores_padding) == (40, False)


def alone(model, prompt, limit, ends):
    written = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=limit, eos_token_id=ends)
    return written[0, len(prompt) :].tolist()


@pytest.mark.parametrize(("kind", "system", "packs"), CASES, ids=IDS)
def test_a_prompt_gets_the_same_text_alone_and_in_a_batch(base, learner, tmp_path, kind, system, packs):
    trained = learner(base(kind), ROWS, system, generation={"max_new_tokens": 12})
    trained.save_final(tmp_path)
    model = AutoModelForCausalLM.from_pretrained(tmp_path)
    prompts, _ = trained.wording.prompts(ROWS, 999)
    expected = [trained.wording.text(alone(model, prompt, 12, [3, 1])) for prompt in prompts]
    assert any(expected)
    ids = torch.tensor(prompts[:1])
    assert model(ids).logits.allclose(trained.model(ids).logits, atol=1e-3), "merging changes nothing"
    for fast, size in ((True, None), (True, 4), (False, None)):
        training = trained.task.training.model_copy(update={"fast_paths": fast})
        predictor = CausalPredictor(replace(trained.task, training=training))
        predictor.load(tmp_path, "cpu")
        assert predictor.predict(ROWS, Decoding(batch_size=size)).outputs == expected
        assert (predictor.writer.decoder.reach >= max(map(len, prompts)) + 12) == (fast and packs)


@pytest.fixture(scope="module")
def pair(base):
    plain, fast = (AutoModelForCausalLM.from_pretrained(base()) for _ in range(2))
    return plain, Decoder(fast, fast=True)


TOKENS = st.lists(st.integers(4, 9), min_size=1, max_size=7)


@given(
    st.lists(st.integers(4, 9), max_size=40),
    st.lists(st.tuples(TOKENS, TOKENS), min_size=1, max_size=5),
    st.sampled_from([0, 999]),
)
def test_any_rows_pack_to_the_plain_loss_and_gradients(pair, prefix, rows, most_short_keys):
    plain, fast = pair
    examples = [Example(prefix + prompt, answer) for prompt, answer in rows]
    labels = torch.tensor([token for _, answer in rows for token in answer])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("maatml_language.packs._MOST_SHORT_KEYS", most_short_keys)
        loss = cross_entropy(fast.logits(examples), labels)
    assert_same_loss_and_gradients(fast.model, loss, plain, examples)


@settings(max_examples=20)
@given(st.lists(TOKENS, min_size=1, max_size=6), st.integers(1, 20), st.sampled_from([1, 3, None]))
def test_any_prompts_get_the_plain_answers_however_they_are_fed(pair, prompts, limit, size):
    ends = list(range(90, 100))
    with pytest.MonkeyPatch.context() as patch, torch.inference_mode():
        patch.setattr(greedy, "_PROMPT_TOKENS_A_STEP", 3)
        answers = greedy.Greedy(pair[1], ends, limit).generate(prompts, size)
    assert answers == [alone(pair[0], prompt, limit, ends) for prompt in prompts]


def test_an_answer_like_an_earlier_one_is_drafted(base):
    decoder = Decoder(AutoModelForCausalLM.from_pretrained(base()), fast=True)
    steps = shapes_fed(decoder.model)
    with torch.inference_mode():
        first, second = greedy.Greedy(decoder, [], tiny.WINDOW).generate([[4], [4]], 1)
    assert first == second
    assert len(steps) < 1.3 * tiny.WINDOW


@pytest.mark.parametrize("kind", ["llama", "qwen3"])
def test_weights_published_in_bf16_are_stored_so_and_load_as_exact_fp32(base, learner, tmp_path, kind):
    AutoModelForCausalLM.from_pretrained(base(kind), dtype=torch.bfloat16).save_pretrained(tmp_path / "base")
    tiny.tokenizer().save_pretrained(tmp_path / "base")
    trained = learner(tmp_path / "base", ROWS, "brief", lora={"target_modules": ["q_proj"]})
    trained.save_final(tmp_path / "saved")
    stored = load_file(tmp_path / "saved/model.safetensors")
    assert stored.keys() == load_file(tmp_path / "base/model.safetensors").keys(), "tied weights stay one"
    wide = {name for name, it in stored.items() if it.ndim > 1 and it.dtype == torch.float32}
    assert wide == {f"model.layers.{layer}.self_attn.q_proj.weight" for layer in (0, 1)}
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path / "saved").state_dict()
    torch.testing.assert_close(loaded, trained.adapter.merged_weights(), rtol=0, atol=0)
