import pytest
import torch

from maatml.errors import Refusal
from tests.plugins.language import tiny

ROW = {"request": "hi", "expected": {"a": [1, "b"]}}


def spelt(learner, row):
    [example] = learner.encode([row])
    return tuple(map(learner.wording.tokenizer.decode, example))


def chat(*contents):
    roles = ["user", "assistant"] * len(contents)
    return {"messages": [{"role": role, "content": it} for role, it in zip(roles, contents, strict=False)]}


def test_there_is_one_start_token_and_the_answer_is_compact_json_and_the_templates_end(base, learner):
    built = learner(base(), [ROW], "sys", "Q: <>?")
    assert spelt(built, ROW) == ("<s>ssys<turn>uQ: hi?<turn>a", '{"a":[1,"b"]}<turn>')
    assert built.card.ends == (3, 1)


@pytest.mark.parametrize("fast", [True, False])
def test_an_end_token_that_also_pads_is_learnt(base, learner, fast):
    built = learner(base(template=None), [ROW], fast_paths=fast)
    assert spelt(built, ROW) == ("<s>user:\nhi\nassistant:\n", '{"a":[1,"b"]}</s>')
    examples = built.encode([ROW, {"request": "hi", "expected": "x"}])
    logits = built.decoder.logits(examples)
    assert len(logits) == 14 + 2
    built.decoder.logits = lambda _: logits.clone()
    [pull] = torch.autograd.grad(built.loss(examples), logits)
    assert pull[[13, 15]].argmin(1).tolist() == [1, 1]


def test_a_chat_trains_on_its_last_answer_under_the_specs_system_prompt(base, learner):
    row = chat("one", "two", [{"type": "text", "text": "three"}], "four")
    built = learner(base(), [row], "sys")
    assert spelt(built, row) == ("<s>ssys<turn>uone<turn>atwo<turn>uthree<turn>a", "four<turn>")
    row["messages"].insert(0, {"role": "system", "content": "own"})
    assert spelt(built, row)[0].startswith("<s>sown<turn>uone")


def test_a_chat_is_prompted_alike_in_training_and_prediction(base, learner):
    row = chat("one", "two")
    row["messages"].append({"role": "assistant", "content": "three"})
    built = learner(base(), [row])
    assert spelt(built, row) == ("<s>uone<turn>a", "two\n\nthree<turn>")
    assert built.task.chat(built.task.question(row)) == built.task.chat(row)


def test_a_target_that_looks_like_the_parts_of_a_message_is_learnt_whole(base, learner):
    row = {"request": "hi", "expected": [{"type": "text", "text": "a"}]}
    assert spelt(learner(base(), [row]), row)[1] == '[{"type":"text","text":"a"}]<turn>'


def test_a_target_that_spells_the_end_token_stays_text(base, learner):
    [example] = learner(base(), [ROW]).encode([{"request": "hi", "expected": "a<turn>b"}])
    assert (len(example.answer), example.answer.count(3)) == (9, 1)


def test_a_long_request_loses_its_end_but_not_the_frame_or_the_target(base, learner):
    row = {"request": "abcdefghijklmnop", "expected": "yes"}
    built = learner(base(), [row], "sys", "<> ok?", max_input_tokens=16)
    assert spelt(built, row) == ("<s>ssys<turn>uabc ok?<turn>a", "yes<turn>")
    assert built.facts()["truncated_rows"] == 1
    assert spelt(built, chat("x" * 40, "y" * 9, "last", "z")) == ("yyyyyyyy<turn>ulast<turn>a", "z<turn>")


def test_rows_stay_within_the_models_positions(base, learner):
    rows = [{"request": "q" * 90, "expected": "a" * 90}]
    built = learner(base("gpt2", n_positions=64), rows)
    [example] = examples = built.encode(rows)
    assert (len(example.prompt), len(example.answer)) == (32, 32)
    assert built.loss(examples).isfinite()
    assert built.facts()["overlong_targets"] == 1


def test_the_day_is_no_part_of_a_prompt(base, learner):
    built = learner(base(template="{{ strftime_now('%Y') }}" + tiny.TEMPLATE), [ROW])
    assert spelt(built, ROW)[0].startswith("2025")


NO_SYSTEM = "{{ raise_exception('no') if messages[0].role == 'system' }}" + tiny.TEMPLATE


@pytest.mark.parametrize(
    ("model", "row", "training", "message"),
    [
        ({}, ROW, {"max_input_tokens": 8}, "takes 12 tokens with no request"),
        ({}, {"messages": ["secret"], "expected": "a"}, {}, "nor a chat to answer"),
        ({}, chat([{"type": "text", "text": "a"}, {"type": "image"}], "b"), {}, "a part that is not text"),
        ({"template": NO_SYSTEM}, ROW, {}, "refuses a chat with the roles system, user"),
        ({}, ROW, {"lora": {"target_modules": ["q_proj", "query"]}}, "'query'(.|\n)*Choose from: down_proj"),
        ({"kind": "qwen3"}, ROW, {"lora": {"target_modules": "lm_head"}}, "cannot be merged"),
        ({}, ROW, {"lora": {"target_modules": "mlp"}}, "LlamaMLP is not supported"),
        ({}, ROW, {"generation": {"max_new_tokens": 9999}}, "too few for answers"),
    ],
)
@pytest.mark.filterwarnings("ignore:Model has `tie_word_embeddings")
def test_what_cannot_be_trained_is_refused(base, learner, model, row, training, message):
    with pytest.raises(Refusal, match=message):
        learner(base(**model), [row], "system", **training).encode([row])
