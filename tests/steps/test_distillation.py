"""`distill`, against a teacher of our own on loopback."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from maatml.data import teacher as asking
from maatml.steps.distillation import distill
from tests.support import edit, maatml, write_rows

KEY = "sk-0123456789abcdef"
MODEL = """
name: student
architecture: causal_sft
dataset:
  seed_samples: [seed.jsonl, distilled.jsonl]
  val_samples: val.jsonl
  benchmark_samples: test.jsonl
  blind_samples: blind.jsonl
  split_ratios: [1, 0, 0]
  schema: schema.json
  prompt_spec: prompt.json
distill:
  prompt_source: pool.jsonl
  endpoint: {endpoint}
  teacher_model: big
  api_key_env: TEACHER_KEY
  out: distilled.jsonl
"""


def completion(text, finish="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


def usual(prompt):
    return completion(json.dumps({"size": len(prompt)}))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append((self.path, self.headers["Authorization"], body))
        status, reply = self.server.answer(body["messages"][-1]["content"])
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that gave up has closed its end."""


@pytest.fixture
def teacher(monkeypatch):
    monkeypatch.setenv("TEACHER_KEY", KEY)
    monkeypatch.setattr(asking, "_FIRST_WAIT", 0.001)
    with Server(("127.0.0.1", 0), Handler) as server:
        server.calls, server.answer = [], usual
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path, teacher):
    for name in ("seed", "val", "test", "blind"):
        rows = [
            {"request": f"{name} {n}", "family": f"{name}{n}", "expected": {"size": 1}} for n in range(20)
        ]
        write_rows(tmp_path / f"{name}.jsonl", rows)
    (tmp_path / "schema.json").write_text('{"type": "object", "required": ["size"]}')
    (tmp_path / "prompt.json").write_text('{"system": "Measure it."}')
    (tmp_path / "model.yml").write_text(MODEL.format(endpoint=f"http://127.0.0.1:{teacher.server_port}/v1"))
    pool(tmp_path, "a", "bb", "ccc")
    return tmp_path


def pool(folder, *prompts):
    write_rows(folder / "pool.jsonl", [it if isinstance(it, dict) else {"request": it} for it in prompts])


def labels(folder):
    rows = map(json.loads, (folder / "distilled.jsonl").read_text().splitlines())
    return {row["request"]: row["expected"] for row in rows}


def test_only_what_the_validator_passes_is_kept_and_can_be_prepared(folder, teacher):
    replies = {
        "fenced": completion('```json\n{"size": 6}\n```'),
        "prose": completion("About five."),
        "other": completion('{"weight": 1}'),
        "long": completion('{"size": 4}', "length"),
        "silent": completion(None),
    }
    teacher.answer = lambda prompt: replies.get(prompt) or usual(prompt)
    pool(folder, "a", " A", *replies, {"request": "gold", "expected": {"size": 9}})
    record = maatml("distill", folder, "--json").json

    assert record["rejected"] == {"parses": 1, "schema": 1, "cut_off": 1, "empty": 1, "equals": 1}
    assert (record["prompts"], record["repeats"], len(teacher.calls)) == (7, 1, 7)
    assert labels(folder) == {"a": {"size": 1}, "fenced": {"size": 6}}
    chat = [{"role": "system", "content": "Measure it."}, {"role": "user", "content": "gold"}]
    body = {"model": "big", "messages": chat, "temperature": 0}
    assert ("/v1/chat/completions", f"Bearer {KEY}", body) in teacher.calls
    assert maatml("prepare", folder, "--json").json["populations"]["train"]["rows"] == 22


@pytest.mark.parametrize(("name", "said"), [("val", "val"), ("test", "the benchmark"), ("blind", "blind")])
def test_a_pool_that_overlaps_held_out_rows_is_refused_before_any_call(folder, teacher, name, said):
    pool(folder, "a", f" {name.upper()}  3", {"request": "new", "family": f"{name}7"}, "seed 1")
    refusal = maatml("distill", folder, code=2).err
    assert f"pool.jsonl:2: 1 of the prompts share their text with {said}" in refusal
    assert f"pool.jsonl:3: 1 of the prompts share their family with {said}" in refusal
    assert (refusal.count("error:"), teacher.calls) == (2, [])


def test_rows_dealt_to_test_are_held_out_too_but_not_the_teachers_own(folder, teacher):
    edit(folder, "[1, 0, 0]", "[0.4, 0.3, 0.3]")
    pool(folder, *(f"new {n}" for n in range(20)))
    assert "would deal model-labelled rows" in maatml("distill", folder).err
    maatml("distill", folder, "--replay")
    pool(folder, *(f"seed {n}" for n in range(20)))
    assert "share their text with the benchmark" in maatml("distill", folder, code=2).err
    assert len(teacher.calls) == 20


def test_a_pool_needs_the_datasets_groups(folder, teacher):
    pool(folder, {"request": "a", "family": "f"}, "b")
    refusal = maatml("distill", folder, "dataset.group_by=family", code=2).err
    assert "pool.jsonl:2: this row has no 'family'" in refusal


def test_requests_are_under_way_together(folder, teacher):
    together = threading.Barrier(3, timeout=5)
    teacher.answer = lambda prompt: (together.wait(), usual(prompt))[1]
    assert distill(folder, overrides=["distill.retries=0"]).kept == 3


def test_time_outs_and_passing_errors_are_retried(folder, teacher):
    troubles, over = {"a": [429, 503], "bb": ["hang"], "ccc": [200]}, threading.Event()

    def answer(prompt):
        trouble = troubles[prompt].pop() if troubles[prompt] else None
        if trouble == "hang":
            over.wait(5)
        return (trouble, {}) if trouble else usual(prompt)

    teacher.answer = answer
    assert distill(folder, overrides=["distill.timeout=0.5"]).kept == 3
    over.set()
    assert len(teacher.calls) == 7


def test_it_resumes_and_then_replays_offline_to_the_same_bytes(folder, teacher, monkeypatch):
    teacher.answer = lambda prompt: (400, {}) if prompt == "a" else usual(prompt)
    assert maatml("distill", folder, "--json", code=2).json["failed"] == {"status 400": 1}
    assert "no reply to 1 of the prompts, on lines 1" in maatml("distill", folder, "--replay", code=2).err
    teacher.answer = usual
    whole = distill(folder)
    assert (whole.cached, list(labels(folder))) == (2, ["a", "bb", "ccc"])

    (folder / "distilled.jsonl").unlink()
    monkeypatch.delenv("TEACHER_KEY")
    assert distill(folder, replay=True, overrides=["distill.endpoint=null"]).out_sha256 == whole.out_sha256
    assert len(teacher.calls) == 4
    maatml("distill", folder, "--replay", "distill.system_prompt=Other", code=2)


def test_a_teacher_that_is_down_ends_the_run_and_earlier_replies_stay(folder, teacher):
    pool(folder, "a", *(f"p{n}" for n in range(200)))
    teacher.answer = lambda prompt: usual(prompt) if prompt == "a" else (502, {})
    assert "prompts in a row" in maatml("distill", folder, "distill.retries=0", code=2).err
    assert len(teacher.calls) < 60
    pool(folder, "a")
    assert distill(folder, replay=True).kept == 1


@pytest.mark.parametrize("status", [401, 402, 404, 307])
def test_a_wrong_key_or_address_stops_at_once_and_no_redirect_is_followed(folder, teacher, status):
    teacher.answer = lambda _: (status, {"error": f"{KEY} is wrong"})
    refusal = maatml("distill", folder, "distill.concurrency=1", code=2).err
    assert f"status {status}" in refusal
    assert (KEY in refusal, len(teacher.calls)) == (False, 1)


def test_the_key_reaches_no_file_even_if_the_teacher_repeats_it(folder, teacher):
    teacher.answer = lambda prompt: completion(f'{{"size": "{KEY}"}}') if prompt == "a" else usual(prompt)
    finished = maatml("distill", folder, code=2)
    assert KEY not in finished.out + finished.err
    assert not [file for file in folder.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("distill.endpoint=null", "distill.endpoint is not set"),
        ("distill.endpoint='http://me:word@127.0.0.1/v1'", "no password or query"),
        ("distill.api_key_env=sk-abc", "not be the key"),
        ("distill.api_key_env=NO_SUCH_KEY", "holds no key"),
        ("distill.out=seed.jsonl", "distill did not write this row"),
        ("distill.out=pool.jsonl", "distill did not write this row"),
    ],
)
def test_unsafe_settings_are_refused_before_any_call(folder, teacher, override, message):
    assert message in maatml("distill", folder, override, code=2).err
    assert teacher.calls == []


def test_a_second_pool_adds_to_the_first_as_text_or_as_a_table(folder):
    distill(folder)
    (folder / "more.txt").write_bytes(b'\xef\xbb\xbfwell, "so"\r\n\r\n a\r\n')
    (folder / "more.csv").write_text("Request;note\ndddd;x\n")
    for name in ("more.txt", "more.csv"):
        maatml("distill", folder, "--prompts", folder / name)
    assert labels(folder) == {it: {"size": len(it)} for it in ("a", "bb", "ccc", 'well, "so"', "dddd")}


def test_a_chat_is_sent_without_its_answer_also_from_a_notebook(folder, teacher):
    turns = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": '{"size": 2}'}]
    pool(folder, {"messages": turns})

    async def cell():
        return distill(folder, overrides=["distill.system_prompt=Think"])

    assert asyncio.run(cell()).kept == 1
    assert teacher.calls[0][2]["messages"] == [{"role": "system", "content": "Think"}, turns[0]]


def chat(text, system=None):
    return {
        "messages": [{"role": "system", "content": system}] * bool(system)
        + [{"role": "user", "content": text}]
    }


@pytest.mark.parametrize(
    ("asked", "held", "code"),
    [
        (chat("Why?"), {"request": "why?"}, 2),
        ({"request": "why?"}, chat("why?", "Be brief."), 2),
        ({"request": "why?"}, chat("Q: why?", "Measure it."), 2),
        (chat("why?", "Be brief."), chat([{"type": "text", "text": "why?"}]), 2),
        (chat("Sum it up.", "One story."), chat("Sum it up.", "Another story."), 0),
    ],
)
def test_a_prompt_overlaps_in_whichever_form_it_is_written(folder, teacher, asked, held, code):
    (folder / "prompt.json").write_text('{"system": "Measure it.", "user_template": "Q: <<USER_REQUEST>>"}')
    write_rows(folder / "test.jsonl", [held | {"expected": {"size": 1}}])
    pool(folder, asked)
    assert ("share their text" in maatml("distill", folder, code=code).err) == bool(code)
    assert len(teacher.calls) == (not code)


def test_features_do_not_hide_that_the_text_overlaps(folder):
    pool(folder, {"request": "test 3", "size": 2})
    assert "share their text" in maatml("distill", folder, "dataset.features=[size]", code=2).err


@pytest.mark.parametrize(
    ("schema", "reply", "label"),
    [
        ({"type": "object"}, '<think>\n{"so": 1}\n</think>\n\n{"size": 1}', {"size": 1}),
        ({"type": "object"}, '```json {"size": 1}```', {"size": 1}),
        ({"type": "object"}, [{"type": "text", "text": '{"size": 1}'}], {"size": 1}),
        ({"type": "object"}, '{"size": NaN}', None),
        ({"type": "string"}, "<think>Let me see", None),
        ({"type": "string"}, "4", "4"),
        ({"type": "integer"}, "0", 0),
        ({"type": "integer"}, '"4"', None),
        ({"enum": ["yes", "no"]}, "yes", "yes"),
        ({"enum": ["yes", "no"]}, '"yes"', "yes"),
        ({"enum": ["yes", "no"]}, "maybe", None),
    ],
)
def test_a_label_is_stored_as_its_schema_asks(folder, teacher, schema, reply, label):
    (folder / "schema.json").write_text(json.dumps(schema))
    teacher.answer = lambda _: completion(reply)
    pool(folder, {"request": "a", "expected": ""})
    record = distill(folder)
    assert (labels(folder)["a"] if record.kept else None, record.failed) == (label, {})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": ["b"]}, "'messages' is not a chat"),
        ({"request": "b", "sample_id": 1}, "this row has the id of line 1"),
    ],
)
def test_a_faulty_row_is_refused_with_its_line_before_any_call(folder, teacher, row, message):
    pool(folder, {"request": "a", "sample_id": 1}, row)
    assert f"pool.jsonl:2: {message}" in maatml("distill", folder, code=2).err
    assert teacher.calls == []


def test_a_glob_may_await_the_first_distilled_rows(folder):
    edit(folder, "distilled.jsonl]", "'distilled*.jsonl']")
    assert distill(folder).kept == 3
