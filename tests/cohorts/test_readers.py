import json

import pytest

from maatml.cohorts import entries
from maatml.cohorts.catalog import read_catalog
from maatml.cohorts.tools import class_of
from maatml.errors import Refusal
from maatml.plan.cohort import CohortSettings
from tests.cohorts import traces
from tests.cohorts.traces import DOCUMENTS, save
from tests.support import maatml


def read(*files, **settings):
    return read_catalog(files, CohortSettings(**settings))


def only(file, **settings):
    [run] = read(file, **settings).executions.values()
    return run


@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_format_tells_the_same_story(tmp_path, name):
    run = only(save(tmp_path / name, DOCUMENTS[name]), allow_payload=True)
    assert (run.mode, run.tools) == ("write", ("get_order", "update_order"))
    assert run.recovery == ("unknown" if name == "openai.jsonl" else "recovered")


@pytest.mark.parametrize(
    ("calls", "recovery"),
    [
        ([], "clean"),
        ([("get_a", False)], "clean"),
        ([("get_a", True), ("get_b", False)], "unrecovered"),
        ([("get_a", False), ("get_a", True)], "unrecovered"),
        ([("get_a", True), ("get_b", False), ("get_a", False)], "recovered"),
    ],
)
def test_recovery_is_a_later_success_of_the_same_tool(tmp_path, calls, recovery):
    for document in ([traces.anthropic("r", calls)], traces.spans("r", calls), [traces.tau(1, calls)]):
        assert only(save(tmp_path / "t.json", document), allow_payload=True).recovery == recovery


def test_an_error_prefix_is_not_read_without_consent(tmp_path):
    assert only(save(tmp_path / "t.json", [traces.tau(1)])).recovery == "unknown"


def test_benchmark_runs_are_named_by_task_and_trial_and_carry_their_reward(tmp_path):
    run = only(save(tmp_path / "t.json", traces.tau2_file(traces.tau2("7", ending="max_steps"))))
    assert (run.id, run.task, run.captures, run.score) == ("shop/7#0", "shop/7", ("random-7-0.0",), 0)
    assert (run.outcome, run.reasons) == ("max_steps", ("ended:max_steps", "db=0", "unmet:nl_assertions"))
    crashed = only(save(tmp_path / "t.json", [traces.tau(3, trial=2) | {"traj": []}]))
    assert (crashed.id, crashed.outcome, crashed.score) == ("3#2", "failure", 0)


def test_a_span_evaluation_is_the_score(tmp_path):
    flat = traces.spans("r")
    judged = {"name": "correct", "score.value": 0.5, "score.label": "partial", "explanation": traces.SECRET}
    flat[0]["events"] = [{"attributes": {f"gen_ai.evaluation.{key}": it for key, it in judged.items()}}]
    run = only(save(tmp_path / "t.json", flat))
    assert (run.score, run.outcome, run.reasons, run.captures) == (
        0.5,
        "partial",
        ("correct=partial",),
        ("s4",),
    )
    flat[-1]["attributes"]["error.type"] = "Timeout"
    assert only(save(tmp_path / "t.json", flat)).outcome == "error"


def test_an_index_is_joined_to_its_tasks(tmp_path):
    def row(group, status="current"):
        ids = {"execution_group": group, "task_id": f"t-{group}", "capture_ids": [f"c-{group}"]}
        return ids | {"lineage_status": "complete", "capture_count": 6, "source_status": status}

    index = save(tmp_path / "execution-index.jsonl", [row("a"), row("b"), row("c", "stale")])
    task = {"tool_surface": ["sendEmail"], "machine_confidence": "high", "split": "heldout"}
    save(tmp_path / "tasks.jsonl", [task | {"execution_group": "a", "title": traces.SECRET}])
    for catalog in (read(index), read(tmp_path)):
        a, b = catalog.executions.values()
        assert (a.mode, a.confidence, a.split, a.eval_row, a.captures) == (
            "write",
            "high",
            "holdout",
            "t-a",
            ("c-a",),
        )
        assert (b.mode, b.outcome, b.turns, catalog.excluded) == (
            "unknown",
            "complete",
            6,
            {"source_stale": 1},
        )
    made = maatml(
        "cohort", "create", index, "--out", tmp_path / "c.json", "--set", "holdout=0", "--json", code=2
    )
    assert [it["split"] for it in made.json["selection"]] == ["holdout", "dev"]
    assert traces.MARKER not in made.out


def test_exclusions_are_counted_by_reason_and_places_are_exact(tmp_path):
    health_check = {"trace_id": "h", "span_id": "1", "attributes": {}}
    rows = [
        traces.openai("a"),
        {"id": "b", "messages": []},
        health_check,
        traces.openai("a"),
        traces.openai("c"),
    ]
    file = save(tmp_path / "t.jsonl", rows)
    file.write_text(file.read_text() + '{"id": "torn')
    assert (
        "t.jsonl:6: this trace cannot be read: broken JSON" in maatml("cohort", "catalog", file, code=2).err
    )
    summary = maatml(
        "cohort", "catalog", file, "--skip-malformed", "--out", tmp_path / "c.jsonl", "--json"
    ).json
    assert summary["excluded"] == {"duplicate": 1, "malformed": 1, "no_agent_span": 1, "no_model_call": 1}
    listed = map(json.loads, (tmp_path / "c.jsonl").read_text().splitlines())
    assert [(it["id"], it["file"], it["line"]) for it in listed] == [("a", "t.jsonl", 1), ("c", "t.jsonl", 5)]
    assert (
        "already in use" in maatml("cohort", "catalog", file, "--skip-malformed", "--out", file, code=2).err
    )


def test_two_runs_under_one_id_are_refused_with_both_places(tmp_path):
    file = save(tmp_path / "t.jsonl", [traces.openai("a"), traces.openai("a", [])])
    with pytest.raises(Refusal, match=r"t.jsonl:2: .*'a' of another, at .*t.jsonl:1"):
        read(file)


@pytest.mark.parametrize("name", ["anthropic.jsonl", "tau.json", "tau2.json", "otlp.jsonl"])
def test_a_file_saved_on_windows_or_misnamed_reads_the_same(tmp_path, name):
    file = save(tmp_path / name, DOCUMENTS[name])
    other = tmp_path / "other.txt"
    other.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert only(other) == only(file) == only(other.rename(tmp_path / "other.jsonl"))


def test_what_python_writes_but_strict_json_lacks_is_read(tmp_path):
    row = traces.tau(1, reward=float("nan")) | {"note": "\ud83d"}
    assert only(save(tmp_path / "t.json", [row])).score is None


def test_limits_are_refused_quickly(tmp_path, monkeypatch):
    (deep := tmp_path / "deep.jsonl").write_text('{"messages": [], "x": ' + "[" * 10**5 + "]" * 10**5 + "}")
    with pytest.raises(Refusal, match="nested too deeply"):
        read(deep)
    monkeypatch.setattr(entries, "MAX_ENTRY_BYTES", 100)
    for name in ("tau.json", "openai.jsonl"):
        with pytest.raises(Refusal, match="may hold up to"):
            read(save(tmp_path / name, DOCUMENTS[name]))


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (
            "write",
            "cancel_order mcp__crm__sendEmail DeleteUser files.write get_or_create_user transfer_funds",
        ),
        (
            "write",
            "book-flight search_replace update_list check_in issue_refund query_update createHTTPRoute",
        ),
        ("read", "get_order order_lookup listOrders get_refund_status get_cancel_policy helm_list_releases"),
        ("read", "transfer_to_human_agents think get_terms_and_conditions"),
        ("unknown", "frobnicate execute_sql bash mcp__search__frob get_and_frob budget target"),
    ],
)
def test_tools_are_classed_by_their_words(kind, names):
    assert {name: class_of(name) for name in names.split()} == dict.fromkeys(names.split(), kind)


def test_an_unknown_tool_is_not_read_only_until_the_user_says_so(tmp_path):
    file = save(tmp_path / "t.jsonl", [traces.openai("r", [("get_a", False), ("frob", False)])])
    modes = [only(file, **it).mode for it in ({}, {"read_tools": "frob"}, {"write_tools": "get_a"})]
    assert modes == ["unknown", "read-only", "write"]
    assert "unknown: frob" in maatml("cohort", "catalog", file).err
