"""Payload reaches no output, file, log or error message, but for an export that the user allowed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cohorts import traces
from tests.cohorts.traces import DOCUMENTS, MARKER, SECRET, save
from tests.support import maatml


def leaks(folder, trace, *options, steps=None, forms=((), ("--json",))):
    out = folder / "out"
    commands = [
        ("catalog", trace, "--out", out / "catalog.jsonl", *options),
        ("create", trace, "--out", out / "c.json", *options),
        ("score", out / "c.json", trace, "--out", out / "r.json"),
        ("review", out / "c.json"),
        ("export", out / "c.json", "--out", out / "b.jsonl", "--split", "all"),
    ]
    runs = [
        maatml("cohort", *words, *form, "--debug", code=None) for words in commands[:steps] for form in forms
    ]
    assert {run.code for run in runs} <= {0, 2}, [run.err for run in runs]
    written = [file.read_bytes().decode("latin-1") for file in out.rglob("*") if file.is_file()]
    return [text for text in (*written, *(run.out + run.err for run in runs)) if MARKER in text.lower()]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_only_an_allowed_export_holds_payload(tmp_path, name):
    assert leaks(tmp_path, save(tmp_path / name, DOCUMENTS[name]), "--allow-payload") == []
    assert (tmp_path / "out/c.review.html").exists()
    benchmark = tmp_path / "b.jsonl"
    maatml(
        "cohort", "export", tmp_path / "out/c.json", "--out", benchmark, "--split", "all", "--allow-payload"
    )
    row = json.loads(benchmark.read_text())
    assert (row["request"], row["expected"]) == (f"ask {SECRET}", f"reply {SECRET}")


def test_prose_where_a_name_belongs_is_withheld(tmp_path):
    rows = [
        traces.anthropic("a", [(SECRET, False)]) | {"stop_reason": SECRET},
        traces.tau2("1", ending=SECRET),
    ]
    assert leaks(tmp_path, save(tmp_path / "t.jsonl", rows)) == []


def test_a_scorers_prose_is_linked_and_never_shown(tmp_path):
    trace = save(tmp_path / "t.jsonl", [traces.openai("a"), traces.openai("b")])
    rows = [
        {"sample_id": name, "score": 0, "reason_code": code, "rationale": SECRET}
        for name, code in (("a", "late"), ("b", SECRET))
    ]
    cohort = tmp_path / "c.json"
    maatml("cohort", "create", trace, "--scores", save(tmp_path / "s.jsonl", rows), "--out", cohort, code=2)
    maatml("cohort", "review", cohort)
    packet = (tmp_path / "c.review.md").read_text()
    assert "[0 (late) at line 1](./s.jsonl)" in packet
    assert MARKER not in packet + cohort.read_text()


def paths_in(value, path=()):
    yield path
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from paths_in(value[key], (*path, key))


@given(st.data())
def test_a_malformed_trace_is_never_quoted(tmp_path_factory, data):
    name = data.draw(st.sampled_from(sorted(DOCUMENTS)))
    document = json.loads(json.dumps(DOCUMENTS[name]))
    *steps, last = data.draw(st.sampled_from(list(paths_in(document))[1:]))
    parent = document
    for step in steps:
        parent = parent[step]
    # Text in place of a name or an id would be a name or an id.
    parent[last] = [[SECRET]] if isinstance(parent[last], str | int | float | None) else SECRET
    file = save(tmp_path_factory.mktemp("broken") / name, document)
    if data.draw(st.booleans()):
        file.write_bytes(file.read_bytes()[: data.draw(st.integers(1, file.stat().st_size))])
    assert (
        leaks(
            file.parent,
            file,
            *data.draw(st.sampled_from([[], ["--skip-malformed"]])),
            steps=2,
            forms=[["--json"]],
        )
        == []
    )
