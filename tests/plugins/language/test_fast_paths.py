"""Each fast path gives the loss, gradients and text that transformers gives for one row at a time."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from maatml.registry import Decoding, digest_folder
from maatml_language import greedy
from maatml_language.decoder import Decoder, Example
from maatml_language.predictor import CausalPredictor
from tests.plugins.language import tiny

REQUESTS = ["x", "hello there", "hello", "hello", "abab abab abab", "what is it?"]
ROWS = [{"request": request, "expected": request[::-2] + "!"} for request in REQUESTS]
LONG = "a system prompt that runs on past the window"
CASES = [
    *((kind, "be brief", True) for kind in ("llama", "qwen3", "gpt2", "mistral", "gemma3_text")),
    ("mixtral", "be brief", True),
    ("llama", "", True),
    ("llama", LONG * 4, True),
    ("mistral", LONG, False),
    ("gemma3_text", LONG, False),
    *((kind, "be brief", False) for kind in ("gemma2", "bloom", "lfm2")),
]
IDS = [f"{kind}-{len(system)}" for kind, system, _ in CASES]


def own_loss(model, examples):
    """The loss as transformers works it out, of each row alone."""
    total = sum(
        model(torch.tensor([prompt + answer]), labels=torch.tensor([[-100] * len(prompt) + answer])).loss
        * len(answer)
        for prompt, answer in examples
    )
    return total / sum(len(answer) for _, answer in examples)


def gradients(learner, loss):
    loss.backward()
    return torch.cat([it.grad.flatten() for it in learner.parameters() if it.requires_grad])


def shapes_fed(model):
    shapes = []
    model.get_input_embeddings().register_forward_hook(lambda _, fed, __: shapes.append(fed[0].shape))
    return shapes


def assert_same_step(fast, plain):
    examples = fast.encode(ROWS)
    ours, theirs = fast.loss(examples), own_loss(plain.model, examples)
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    ours, theirs = gradients(fast, ours), gradients(plain, theirs)
    assert (ours - theirs).norm() < 1e-4 * theirs.norm()


@pytest.mark.parametrize(("kind", "system", "packs"), CASES, ids=IDS)
def test_a_step_has_the_plain_loss_and_gradients(base, learner, kind, system, packs):
    fast, plain = (learner(base(kind), ROWS, system, fast_paths=fast) for fast in (True, False))
    shapes = shapes_fed(fast.model)
    assert_same_step(fast, plain)
    [(rows, tokens)] = shapes
    assert rows == (1 if packs else len(ROWS))
    assert not packs or tokens < len(system) + 150, "the system prompt is computed once"


@pytest.mark.parametrize("training", [{"lora": {"enabled": False}}, {"grad_checkpointing": True}], ids=str)
def test_so_has_full_fine_tuning_and_recomputing(base, learner, training):
    fast, plain = (learner(base("qwen3"), ROWS, "brief", fast_paths=it, **training) for it in (True, False))
    assert fast.decoder.reach
    assert_same_step(fast, plain)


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


@given(st.lists(st.integers(4, 9), max_size=4), st.lists(st.tuples(TOKENS, TOKENS), min_size=1, max_size=5))
def test_any_rows_pack_to_the_plain_loss(pair, prefix, rows):
    examples = [Example(prefix + prompt, answer) for prompt, answer in rows]
    labels = torch.tensor([token for _, answer in rows for token in answer])
    with torch.no_grad():
        loss = torch.nn.functional.cross_entropy(pair[1].logits(examples), labels)
        assert loss.item() == pytest.approx(own_loss(pair[0], examples).item(), rel=1e-5)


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
def test_a_model_published_in_bf16_still_trains_and_is_saved_in_exact_fp32(base, learner, tmp_path, kind):
    AutoModelForCausalLM.from_pretrained(base(kind), dtype=torch.bfloat16).save_pretrained(tmp_path / "base")
    tiny.tokenizer().save_pretrained(tmp_path / "base")
    fast, plain = (learner(tmp_path / "base", ROWS, "brief", fast_paths=it) for it in (True, False))
    fast.on_train_start()
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        assert any(weights.dtype == torch.bfloat16 for weights in fast.parameters())
    assert_same_step(fast, plain)
    fast.save_final(tmp_path / "fast")
    plain.save_final(tmp_path / "plain")
    assert digest_folder(tmp_path / "fast") == digest_folder(tmp_path / "plain")
