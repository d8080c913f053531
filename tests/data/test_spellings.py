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


def test_an_answer_in_several_turns_is_no_part_of_the_question(tmp_path):
    turns = [("user", "Row train 3"), ("assistant", "Let me see."), ("assistant", "no")]
    chat = [{"role": role, "content": content} for role, content in turns]
    echo_folder(tmp_path, test_rows=[{"messages": chat}])
    assert steps.prepare(tmp_path).populations["train"].repeats.dropped == 1


def test_what_prepare_takes_for_one_group_is_one_cluster_and_one_slice(tmp_path):
    rows = [
        row | {"family": (n % 10, f"{n % 10}.0")[n // 100], "site": ("4", "4.0", "5.0", None)[n % 4]}
        for n, row in enumerate(scored_rows("test", 200))
    ]
    report = steps.run(echo_folder(tmp_path, "slices: [site]\ngates: {accuracy: 0.5}", test_rows=rows)).report
    assert report.groups == steps.prepare(tmp_path).populations["test"].groups == 10
    assert {value: it.rows for value, it in report.slices["site"].items()} == {
        "4": 100,
        "5.0": 50,
        "(none)": 50,
    }
