"""Ids, tags, scores and folders as people really give them, and files that must not be mixed up."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cohorts import traces
from tests.cohorts.traces import save
from tests.support import maatml


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create(*words, out="c.json"):
    return maatml("cohort", "create", *words, "--out", out, "--json", code=None).json


def by_id(cohort, key):
    return {run["id"]: run[key] for run in cohort["selection"]}


def test_a_cohort_is_never_judged_by_anothers_report():
    save(Path("many.json"), [traces.tau(task, reward=1.0) for task in range(60)])
    save(Path("few.json"), [traces.tau(task, reward=1.0) for task in range(5)])
    Path("policy.yaml").write_text("cohort: {require_ready: true}")
    assert create("many.json")["ready"]
    assert not create("few.json", out="other.json")["ready"]
    maatml("gate", "c.json", "--policy", "policy.yaml")
    assert "not ready" in maatml("gate", "other.json", "--policy", "policy.yaml", code=2).out
    shutil.copy("other.json", "c.json")
    assert "of other runs" in maatml("gate", "c.json", "--policy", "policy.yaml", code=2).err
    assert "of other runs" in maatml("compare", "c.json", "other.json", code=2).err
    Path("c.report.json").unlink()
    assert "not beside it" in maatml("gate", "c.json", "--policy", "policy.yaml", code=2).err


@pytest.mark.parametrize("words", [("catalog", "t.json"), ("score", "c.json", "t.json")])
def test_no_other_answer_overwrites_a_cohort(words):
    create(save(Path("t.json"), [traces.tau(1)]))
    before = Path(shutil.copy("c.json", "kept.json")).read_bytes()
    assert "frozen cohort" in maatml("cohort", *words, "--out", "kept.json", code=2).err
    assert Path("kept.json").read_bytes() == before


def test_scores_by_eval_row_do_not_go_to_the_run_with_that_id():
    save(Path("t.jsonl"), [traces.openai(run) | {"eval_row_id": run + 1} for run in range(3)])
    Path("s.csv").write_text("sample_id,score\n1,0.1\n2,0.2\n3,0.3\n")
    assert by_id(create("t.jsonl", "--scores", "s.csv"), "score") == {"0": 0.1, "1": 0.2, "2": 0.3}


def test_a_simulation_may_be_tagged_and_scored_by_its_own_id():
    save(Path("t.json"), traces.tau2_file(traces.tau2("7")))
    save(Path("tags.json"), {"random-7-0.0": ["money"]})
    Path("s.csv").write_text("sample_id,score\nrandom-7-0.0,0.5\n")
    [run] = create("t.json", "--tags", "tags.json", "--scores", "s.csv")["selection"]
    assert (run["tags"], run["score"]) == (["money"], 0.5)


def test_a_cohort_may_give_the_scores_and_a_mapping_is_told_what_to_be():
    create(save(Path("new.json"), [traces.tau(1, reward=1.0)]), out="better.json")
    save(Path("old.json"), [traces.tau(1)])
    assert by_id(create("old.json", "--scores", "better.json"), "score") == {"1#0": 1}
    told = maatml("cohort", "score", "c.json", save(Path("s.json"), {"1#0": 1}), code=2).err
    assert "sample_id and score" in told


def test_tags_wait_for_runs_that_arrive_later():
    save(Path("tags.json"), {"late": ["money"]})
    create(save(Path("a.jsonl"), [traces.openai("early")]), "--tags", "tags.json")
    later = create(save(Path("b.jsonl"), [traces.openai("late")]), "--expand-from", "c.json")
    assert by_id(later, "tags") == {"early": [], "late": ["money"]}


def test_a_reviewers_tag_does_not_hide_those_of_a_tags_file():
    create(save(Path("t.jsonl"), [traces.openai("a")]))
    maatml("cohort", "tag", "c.json", "a", "vip")
    save(Path("tags.json"), {"a": ["money"]})
    assert by_id(create("t.jsonl", "--tags", "tags.json"), "tags") == {"a": ["money", "vip"]}


def test_a_cohort_may_be_kept_among_its_traces():
    save(Path("t.json"), [traces.tau(1)])
    save(Path("tags.json"), {"1#0": ["money"]})
    maatml("cohort", "catalog", ".", "--out", "catalog.jsonl")
    assert create(".", "--tags", "tags.json") == create(".", "--tags", "tags.json")


@pytest.mark.parametrize(("reward", "score"), [(True, 1), ("0.5", 0.5), ("", None)])
def test_a_reward_may_be_a_boolean_or_text(reward, score):
    save(Path("t.jsonl"), [traces.openai("a") | {"reward": reward}])
    assert by_id(create("t.jsonl"), "score") == {"a": score}


@pytest.mark.parametrize(
    "reply", [{"name": {"first": "A"}}, [1, None, [2]], [{"id": {}, "type": 3, "name": []}]]
)
def test_a_tool_may_reply_with_any_json(reply):
    row = traces.openai("a", [("get_user", False)])
    row["messages"][3] |= {"content": reply, "error": 0}
    assert by_id(create(save(Path("t.jsonl"), [row])), "recovery") == {"a": "clean"}


def test_formats_may_alternate_and_a_chat_may_name_its_trace():
    spans = traces.spans("s")
    chat = traces.openai("a") | {"trace_id": "s", "span_id": "x", "status": [1]}
    rows = [*spans[:2], chat, *spans[2:], chat | {"id": "b", "status": "ok"}, traces.otlp(traces.spans("o"))]
    found = create(save(Path("t.jsonl"), rows))
    assert by_id(found, "turns") == {"a": 4, "b": 4, "o": 1, "s": 1}


@pytest.mark.parametrize(("opening", "closing"), [('{"trace":', "}"), ('{"simulations":[', "]}")])
@pytest.mark.parametrize("depth", [40, 990, 100_000])
def test_nesting_without_end_is_refused(opening, closing, depth):
    Path("t.json").write_text(opening * depth + json.dumps({"spans": []}) + closing * depth)
    assert "cannot be read" in maatml("cohort", "catalog", "t.json", code=2).err


def test_a_role_or_a_tool_in_another_spelling_hides_no_call():
    row = traces.openai("a", [(" issue_refund ", False)])
    for message in row["messages"]:
        message["role"] = f"{message['role'].title()} "
    [run] = create(save(Path("t.jsonl"), [row]))["selection"]
    assert (run["tools"], run["turns"]) == (["issue_refund"], 2)
    maatml("cohort", "export", "c.json", "--split", "all", "--out", "b.jsonl", "--allow-payload")
    assert json.loads(Path("b.jsonl").read_text())["request"].startswith("ask")


@pytest.mark.parametrize(("value", "score"), [({"doubleValue": 0}, 0), ({"intValue": "1"}, 1), (0.5, 0.5)])
def test_an_otlp_value_may_be_of_any_type(value, score):
    export = traces.otlp(traces.spans("r"))
    attributes = export["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["attributes"]
    attributes.append({"key": "gen_ai.evaluation.score.value", "value": value})
    attributes.append({"key": "finish_reasons", "value": {"arrayValue": {"values": [{"stringValue": "a"}]}}})
    assert by_id(create(save(Path("t.json"), export)), "score") == {"r": score}


def test_a_long_id_stands_in_full_after_the_scores():
    name = "start" + "-" * 200 + "end"
    create(save(Path("t.jsonl"), [traces.openai(name)]))
    maatml("cohort", "review", "c.json")
    [row] = [line for line in Path("c.review.md").read_text().splitlines() if "missing" in line]
    assert row.index("missing") < 80 < row.index(name)
