import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.digests import digest_folder
from maatml.errors import Refusal
from maatml_supervised.ngrams import Ngrams
from maatml_supervised.settings import SupervisedTraining

WORDS = {
    "english": (["refund", "invoice"], ["please", "my", "the", "today", "about"], " "),
    "chinese": (["退款", "发票"], ["请", "我的", "今天", "关于", "谢谢"], ""),
    "hindi": (["दिन", "दान"], ["कृपया", "मेरा", "आज", "के", "लिए"], " "),
    "emoji": (["👍", "👎"], ["so", "very", "!", "ok", "well"], ""),
}


def texts(count, seed, language="english", filler=4):
    keys, others, space = WORDS[language]
    random = np.random.default_rng(seed)
    return [
        {"text": space.join([*random.choice(others, filler), keys[y], random.choice(others)]), "y": int(y)}
        for y in random.integers(0, 2, count)
    ]


@pytest.mark.parametrize(("language", "filler"), [*((language, 4) for language in WORDS), ("english", 100)])
def test_any_script_is_learnt_and_a_long_text_is_read_to_its_end(train, language, filler):
    model = train(texts(60, 0, language, filler), max_steps=60)
    assert model.accuracy(texts(100, 1, language, filler)) == 1


def test_labels_are_sorted_text_and_any_request_gets_probabilities(train):
    spellings = [4, "4", 4.0, "4 ", True, "true", "TRUE", "no"]
    rows = [row | {"y": label} for row, label in zip(texts(8, 0), spellings, strict=True)]
    model = train(rows, val=[{"text": "new", "y": "unseen"}], max_steps=3)
    answers = model.predict([{"text": ""}, {"text": None}, {}, {"text": 7}, {"text": "\ud800\0 ᚠ"}])
    assert answers.labels == ("4", "no", "true")
    assert answers.outputs.sum(1) == pytest.approx([1] * 5)
    assert model.fitted.curve[-1][2] is None


def test_texts_that_share_nothing_still_train(train):
    model = train([{"text": "a", "y": 0}, {"text": "b", "y": 1}], max_steps=3)
    assert model.predict([{"text": "c"}]).outputs[0] == pytest.approx([0.5, 0.5], abs=0.05)


def test_a_resumed_run_gives_the_same_bytes(train, tmp_path):
    rows = [row | {"x": number} for number, row in enumerate(texts(50, 0))]
    settings = {"val": rows[:9], "features": ["x"], "max_steps": 12, "batch_size": 8, "grad_accum": 2}
    train(rows, name="whole", **settings)
    shutil.copytree(tmp_path / "whole/checkpoint-4", tmp_path / "resumed/checkpoint-4")
    train(rows, name="resumed", **settings)
    assert digest_folder(tmp_path / "resumed") == digest_folder(tmp_path / "whole")


def test_probabilities_match_the_noise_in_the_labels(train):
    rows = [row | {"y": row["y"] ^ (number % 5 == 0)} for number, row in enumerate(texts(1000, 0))]
    model = train(rows[:600], val=rows[600:], max_steps=60)
    assert model.predict(texts(200, 1)).outputs.max(1).mean() == pytest.approx(0.8, abs=0.04)


def test_a_rare_class_is_found(train):
    rows = texts(1000, 0)
    rare = [row for row in rows if row["y"]]
    model = train([row for row in rows if not row["y"]] + rare[:6], max_steps=100)
    assert model.accuracy(rare[6:]) > 0.9


KNOWN = Ngrams.of(["ab ba a b 退款!", "ab ba a b 退款!"], 1000)


@given(st.lists(st.text("ab 退款!\n"), min_size=1, max_size=5))
def test_a_text_is_encoded_alike_in_any_company_case_or_spacing(batch):
    together = KNOWN.encode(batch)
    for row, text in enumerate(batch):
        alone = KNOWN.encode([text.upper().replace(" ", " \t")]).take(np.array([0]))
        assert [part.tolist() for part in together.take(np.array([row]))] == [part.tolist() for part in alone]


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([{"text": "a", "y": "secret"}] * 3, {}, "needs two classes"),
        ([{"text": "a", "y": "secret"}, {"text": "b"}], {}, "have no 'y'"),
        ([{"text": "a", "y": number / 7} for number in range(200)], {}, "200 classes.*\n.*regressor"),
        (
            [{"text": "a", "y": 1}, {"text": "b", "y": "secret"}],
            {"family": "regressor"},
            "not a number in 1 of 2",
        ),
        ([{"y": 0}, {"y": 1}], {}, "no training row has text in 'text'"),
    ],
)
def test_unusable_rows_are_refused_without_being_quoted(train, rows, settings, message):
    with pytest.raises(Refusal, match=message) as refusal:
        train(rows, **settings)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(("rows", "epochs"), [(100, 300), (15_000, 12), (1_000_000, 2), (9_000_000, 1)])
def test_unset_epochs_follow_the_rows_and_set_keys_are_obeyed(rows, epochs):
    assert SupervisedTraining().settled(rows, pretrained=False).epochs == epochs
    typed = SupervisedTraining(epochs=1.5, learning_rate=0, batch_size=3)
    assert typed.settled(rows, pretrained=True) == typed


def test_registering_imports_neither_torch_nor_numpy():
    check = "import maatml_supervised, sys; sys.exit(bool({'torch', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_clinc150_beats_tf_idf_with_a_linear_svm(train, real_data):
    def read(name):
        lines = (real_data / f"clinc150/{name}.jsonl").read_text("utf-8").splitlines()
        return [{"text": row["text"], "y": row["intent"]} for row in map(json.loads, lines)]

    model = train(read("train"), val=read("val"))
    in_scope = [row for row in read("test") if row["y"] != "oos"]
    assert np.mean([model.accuracy(half) for half in (in_scope[::2], in_scope[1::2])]) > 0.927
    assert sum(path.stat().st_size for path in model.folder.iterdir()) < 12e6
