import unicodedata

from maatml import steps
from maatml.cells import as_text, as_texts
from tests.support import echo_folder, maatml, scored_rows, write_rows

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "Zürich") for form in ("NFC", "NFD"))


def test_an_accent_written_either_way_is_one_label_and_one_group(tmp_path):
    assert as_text(DECOMPOSED) == as_texts([DECOMPOSED])[0] == COMPOSED
    rows = [row | {"family": DECOMPOSED} for row in scored_rows("test", 10)]
    echo_folder(tmp_path, test_rows=rows)
    write_rows(tmp_path / "train.jsonl", [row | {"family": COMPOSED} for row in scored_rows("train", 10)])
    assert "share family:" in maatml("prepare", tmp_path, code=2).err


def test_a_chat_repeats_the_request_that_it_asks(tmp_path):
    asked = [{"role": "user", "content": [{"type": "text", "text": "Row train 3"}]}]
    echo_folder(tmp_path, test_rows=[{"messages": [*asked, {"role": "assistant", "content": "no"}]}])
    assert steps.prepare(tmp_path).populations["train"].repeats.dropped == 1
