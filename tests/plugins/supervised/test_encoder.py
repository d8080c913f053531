import shutil

import pytest
import torch

from maatml.digests import digest_folder
from maatml.errors import Refusal

transformers = pytest.importorskip("transformers")

VOCABULARY = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", "good", "bad", "very"]
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
KINDS = {
    "bert": SIZES,
    "roberta": SIZES,
    "distilbert": {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2},
    "modernbert": SIZES | {"local_attention": 4, "cls_token_id": 0, "sep_token_id": 2},
}
ROWS = [
    {"text": "very " * count + word, "y": word, "x": count} for count in range(6) for word in ("good", "bad")
]


@pytest.fixture
def encoder(tmp_path):
    def make(kind="bert"):
        torch.manual_seed(0)
        ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "vocab_size": len(VOCABULARY)}
        config = transformers.AutoConfig.for_model(kind, max_position_embeddings=16, **ids, **KINDS[kind])
        transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "base")
        vocabulary = {word: number for number, word in enumerate(VOCABULARY)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(tmp_path / "base")
        return str(tmp_path / "base")

    return make


@pytest.mark.parametrize("kind", KINDS)
def test_an_encoder_learns_and_predicts_alike_in_any_batch_with_its_base_gone(train, encoder, tmp_path, kind):
    base = encoder(kind)
    model = train(ROWS, val=ROWS, base_model=base, learning_rate=3e-3, max_steps=40)
    assert model.fitted.facts["base_model_revision"] == digest_folder(tmp_path / "base")
    shutil.rmtree(base)
    assert model.accuracy(ROWS) == 1
    rows = [*ROWS, {"text": ""}, {"text": "very " * 99}]
    together = model.predict(rows)
    assert together.outputs == pytest.approx(model.predict(rows, batch_size=1).outputs, abs=1e-5)
    assert together.flags["input_truncated"] == [False] * 13 + [True]
    files = [path for path in model.folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in files)


def test_cut_rows_are_counted_and_a_resume_is_exact(train, encoder, tmp_path, capfd):
    rows = [row | {"y": row["x"] * 2} for row in ROWS]
    settings = {"family": "regressor", "features": ["x"], "base_model": encoder(), "max_steps": 6}
    settings |= {"max_input_tokens": 6, "grad_checkpointing": True, "batch_size": 4}
    capfd.readouterr()
    whole = train(rows, name="whole", **settings)
    assert whole.fitted.facts["truncated_rows"] == 4
    shutil.copytree(tmp_path / "whole/checkpoint-2", tmp_path / "resumed/checkpoint-2")
    train(rows, name="resumed", **settings)
    assert digest_folder(tmp_path / "resumed") == digest_folder(tmp_path / "whole")
    assert capfd.readouterr().out == ""


def test_learning_rate_is_the_encoders_own(train, encoder):
    base = encoder()
    model = train(ROWS, base_model=base, learning_rate=0, max_steps=20)
    before, after = (transformers.AutoModel.from_pretrained(at) for at in (base, model.folder / "encoder"))
    torch.testing.assert_close(after.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert model.fitted.curve[-1][1] < model.fitted.curve[0][1]


def test_an_unusable_base_model_is_refused(train, encoder, tmp_path, monkeypatch):
    base = encoder()
    with pytest.raises(Refusal, match="no room for text"):
        train(ROWS, base_model=base, max_input_tokens=2)
    transformers.AutoConfig.from_pretrained(base, num_hidden_layers=3).save_pretrained(base)
    with pytest.raises(Refusal, match=r"no weights for encoder\.layer\.2"):
        train(ROWS, base_model=base)
    encoder()
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (tmp_path / "base" / name).unlink()
    with pytest.raises(Refusal, match="it has no tokenizer"):
        train(ROWS, base_model=base)
    (tmp_path / "base/model.safetensors").write_bytes(b"cut short")
    with pytest.raises(Refusal, match="cannot load"):
        train(ROWS, base_model=base)
    monkeypatch.setattr("maatml.errors.find_spec", lambda _: None)
    with pytest.raises(Refusal, match=r"pip install .*\[hf\]"):
        train(ROWS, base_model=base)
