import csv
import io
import json

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maatml.data import csv_records, json_array
from maatml.data.tables import read_columns, read_rows
from maatml.errors import Refusal

CLEAN = [{"id": "0123", "label": "yes", "score": "0.5"}, {"id": "b", "label": "1.10", "score": "1234.25"}]
NAMED = ["id", "label", "score"]


def rows_of(path, columns=NAMED):
    return [row for _, row in read_rows(path, columns)]


@pytest.mark.parametrize(
    "text",
    [
        "id,label,score\n0123,yes,0.5\nb,1.10,1234.25",
        "\ufeffid,label,score\r\n0123,yes,0.5\r\nb,1.10,1234.25\r\n",
        "id,label,score\r0123,yes,0.5\rb,1.10,1234.25\r",
        "\n\nid,label,score\n\n0123,yes,0.5\n,,\n  \nb,1.10,1234.25\n\n",
        "id;label;score\n0123;yes;0,5\nb;1.10;1.234,25\n",
        'id,label,score\n0123,yes,"0,5"\nb,1.10,"1 234,25"\n',
        'id,label,score\n0123,yes,0.5\nb,1.10,"1,234.25"\n',
        "id\tlabel\tscore\n0123\tyes\t0.5\nb\t1.10\t1234.25\n",
        "Scores, by label, for March\n\nid,label,score\n0123,yes,0.5\nb,1.10,1234.25\n",
        "sep=;\nscore;;\nid;label;score\n0123;yes;0.5\nb;1.10;1234.25\n",
        'ID , Label , SCORE\n0123 , "yes", 0.5\nb , 1.10 , 1234.25\n',
        ",id,label,score,\n0,0123,yes,0.5,\n1,b,1.10,1234.25\n",
        "id,label,score\n0123,yes,0.5\nid,label,score\nb,1.10,1234.25\n",
        '\ufeff{"id":"0123","label":"yes","score":"0.5"}\r\n\r\n{"id":"b","label":"1.10","score":"1234.25"}',
        '{"ID":"0123","Label ":"yes","score":"0.5"}\n{"ID":"b","Label ":"1.10","score":"1234.25"}\n',
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(folder, text):
    assert rows_of(folder.write("t.jsonl" if "{" in text else "t.csv", text)) == CLEAN


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.jsonl", '{"id": 1}\n' * 412 + '{"id": "Secret\n', "t.jsonl:413: this line is not a row of JSON"),
        ("t.jsonl", '{"id": 1}\n[1]\n', "t.jsonl:2: this line is not a row of JSON: it is not an object"),
        ("t.jsonl", '{"id": 1} {"id": 2}\n', "t.jsonl:1: this line is not a row of JSON: extra data"),
        ("t.jsonl", '{"id": 1e999}\n', "a number is infinite"),
        ("t.jsonl", '{"id": "\\ud800"}\n', "half of a surrogate pair"),
        ("t.jsonl", '{"id":' + "[" * 100_000 + "\n", "nested too deeply"),
        ("t.jsonl", b'{"id": 1}\n{"id": "\xe9"}\n', "t.jsonl:2: this is not UTF-8"),
        ("t.jsonl", '{"idd": 1}\n', "Did you mean 'idd'?"),
        ("t.jsonl", "\n", "t.jsonl: it has no rows"),
        ("t.json", "[]", "t.json: it has no rows"),
        (
            "t.json",
            '[{"id": 1},\n{"id": "Secret\n"}]',
            "t.json:2: this is not JSON: invalid control character",
        ),
        ("t.json", '[{"id": 1}]\n[{"id": 2}]', "t.json:2: this is not JSON: extra data"),
        ("t.json", '[{"id": 1}, "Secret"]', "item 2 of the array is not an object"),
        (
            "t.json",
            '[{"id": 1}, {"id": 1e999}]',
            "t.json:2: this line is not a row of JSON: a number is infinite",
        ),
        ("t.json", "[" * 100_000, "nested too deeply"),
        ("t.json", b'[{"id": 1},\n{"id": "\xe9"}]', "t.json:2: this is not UTF-8"),
        ("t.csv", "", "t.csv: it has no rows"),
        ("t.csv", "id,label\n", "t.csv: it has no rows"),
        ("t.csv", "idd,label\n1,a\n", "there is no column 'id'"),
        ("t.csv", "id,id\n1,2\n", "t.csv:1: columns 1 and 2 have the same name"),
        ("t.csv", "Id,ID\n1,2\n", "both 'Id' and 'ID' could be the column 'id'"),
        ("t.csv", 'id,a\n1,"x\ny"\n2,Secret,z\n', "t.csv:4: this row has 3 cells"),
        ("t.csv", "id,a,b\n1,x,y\n2,Secret\n", "t.csv:3: this row has 2 cells"),
        ("t.csv", 'id,a\n1,x\n2,"Secret\n3,y\n', "t.csv:3: a quoted cell"),
        ("t.csv", 'id,a\n1,"Secret" words\n', "t.csv:2: a quoted cell"),
        ("t.csv", 'id,a\n"1,234",x\n', "t.csv:2: the ',' in column 'id' could mark decimals or thousands"),
        ("t.csv", "id;a\n1.234;x\n", "could mark decimals or thousands"),
        ("t.csv", "id,a\n1,é\n".encode("cp1252"), "t.csv:2: this is not UTF-8"),
        ("t.csv", "id,a\n1,x\n".encode("utf-16"), "Save it as UTF-8"),
        ("t.parquet", "Secret", "not a Parquet file"),
        ("t.xlsx", "", "Save it as JSON Lines"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_refusal_names_file_line_and_cause(folder, name, text, message):
    with pytest.raises(Refusal) as caught:
        rows_of(folder.write(name, text), ["id"])
    assert message in str(caught.value)
    assert "Secret" not in str(caught.value)


def test_line_separators_and_newlines_inside_a_cell_are_text(folder):
    rows = [
        {"id": "a", "text": "one\u2028two\x85"},
        {"id": "b", "text": "one\ntwo"},
        {"id": "c", "text": "x"},
    ]
    assert list(read_rows(folder.write("t.csv", rows))) == list(zip([2, 3, 5], rows, strict=True))
    assert rows_of(folder.write("t.jsonl", '{"id": "a\u2028b"}\n'), ["id"]) == [{"id": "a\u2028b"}]


def test_tsv_without_quoting_keeps_its_quotes(folder):
    path = folder.write("t.tsv", 'id\ttext\n1\t"Hi," she said\n2\t"unclosed\n3\ta 5" pipe\n')
    assert [row["text"] for row in rows_of(path, ["id"])] == ['"Hi," she said', '"unclosed', 'a 5" pipe']


def test_another_column_settles_what_a_point_means(folder):
    columns = read_columns(folder.write("t.csv", "a;b\n1.200;0,5\n3;\u22121\n"), numbers=["a", "b"])
    assert (columns["a"].tolist(), columns["b"].tolist()) == ([1200, 3], [0.5, -1])


def test_a_late_cell_settles_what_a_comma_means(folder):
    path = folder.write("t.tsv", "id\tb\n" + "1\t1,234\n" * 60_000 + "2\t0,5\n")
    assert read_columns(path, numbers=["b"])["b"][[0, -1]].tolist() == [1.234, 0.5]


cells = st.text('ab ,;"\n\té', max_size=6)


@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=12), st.sampled_from(",;\t"), st.integers(1, 80)
)
def test_whatever_csv_writes_is_read_back_at_any_chunk_size(new_folder, pairs, separator, chunk):
    rows = [{"id": f"r{number}", "x": x or None, "y": y or None} for number, (x, y) in enumerate(pairs)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["id", "x", "y"], *(row.values() for row in rows)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_records, "_CHUNK_CHARACTERS", chunk)
        assert rows_of(new_folder().write("t.csv", text.getvalue()), ["id", "x", "y"]) == rows


def test_parquet_gives_the_values_that_json_would(folder):
    path = folder.path / "part[1].parquet"
    duckdb.execute(
        """COPY (SELECT 1 AS id, 0.1::FLOAT AS f, 'NaN'::DOUBLE AS n, DATE '2024-01-31' AS "a ""day",
        1.5 AS d, {'k': [1, 2]} AS s) TO $1""",
        [str(path)],
    )
    assert rows_of(path, ["id"]) == [
        {"id": 1, "f": 0.1, "n": None, 'a "day': "2024-01-31", "d": 1.5, "s": {"k": [1, 2]}}
    ]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_json_array_gives_what_its_rows_give_as_lines(folder, indent, gap):
    rows = folder.rows(5000, note="one\ntwo")
    clean = folder.prepare(rows + folder.rows(1, 5000, note=None))
    text = json.dumps(rows + folder.rows(1, 5000, note=gap), indent=indent)
    lock = folder.prepare("\ufeff" + text.replace("\n", "\r\n"), "seed.json")
    assert [it.digest for it in lock.populations.values()] == [it.digest for it in clean.populations.values()]
    assert len(folder.population("train").rows) == clean.populations["train"].rows
    assert [line for line, _ in read_rows(folder.path / "seed.json")] == list(range(1, 5002))


def test_a_json_array_past_its_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(json_array, "MAX_ARRAY_BYTES", 10)
    with pytest.raises(Refusal, match="Save it as JSON Lines"):
        rows_of(folder.write("t.json", json.dumps(CLEAN)))


def test_a_field_may_first_appear_late_in_json_lines(folder):
    path = folder.write("t.jsonl", [{"id": "x" * 100}] * 12_000 + [{"id": "y", "late": 1}])
    assert read_columns(path, optional=["late"])["late"][-2:].tolist() == [None, "1"]


@pytest.mark.parametrize("name", ["t.jsonl", "t.csv", "t.parquet"])
def test_columns_come_as_arrays(folder, name):
    path = folder.write(
        name, [{"id": 4, "p": 0.25, "w": 2, "ok": True}, {"id": 5, "p": 1, "w": None, "ok": False}]
    )
    columns = read_columns(path, ["id", "ok"], ["p", "w"], ["w", "absent"])
    assert (columns["id"].tolist(), columns["ok"].tolist()) == (["4", "5"], ["true", "false"])
    np.testing.assert_array_equal([columns["p"], columns["w"]], [[0.25, 1], [2, np.nan]])
    assert "absent" not in columns


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,,0.5", "t.csv:3: this row has no 'target'"),
        ("b,1,", "t.csv:3: this row has no 'prediction'"),
        ("b,1,NaN", "t.csv:3: this row has no 'prediction'"),
        ("b,1,high", "t.csv:3: 'prediction' is not a number"),
        ("b,1,inf", "t.csv:3: 'prediction' is not a finite number"),
    ],
)
def test_a_missing_target_or_prediction_is_never_dropped(folder, row, message):
    with pytest.raises(Refusal, match=message):
        read_columns(
            folder.write("t.csv", f"id,target,prediction\na,1,0.5\n{row}\n"), ["target"], ["prediction"]
        )
