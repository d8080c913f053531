"""`distill` against a teacher on loopback that answers at once, at ten times the pool, beside itself."""

import json
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from benchmarks.bench import Bench, Comparison

_MODEL = """\
name: student
architecture: causal_sft
base_model: HuggingFaceTB/SmolLM2-135M-Instruct
dataset:
  seed_samples: seed.jsonl
  benchmark_samples: test.jsonl
  split_ratios: [1, 0, 0]
  schema: schema.json
distill:
  prompt_source: pool.jsonl
  endpoint: http://127.0.0.1:{port}/v1
  teacher_model: big
  out: out.jsonl
"""
_REPLY = json.dumps({"choices": [{"message": {"content": '{"size": 1}'}, "finish_reason": "stop"}]}).encode()


class _Teacher(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(_REPLY)))
        self.end_headers()
        self.wfile.write(_REPLY)


def run(bench: Bench) -> Iterator[Comparison]:
    prompts = bench.scaled(2_000)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Teacher) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        folders = [_folder(bench.folder, prompts * times, server.server_port) for times in (1, 10)]
        asking = bench.time(*(bench.ours("distill", it).clearing(it / "output") for it in folders))
        server.shutdown()
    replaying = bench.time(*(bench.ours("distill", it, "--replay") for it in folders))
    for name, (small, large) in (("distill", asking), ("distill --replay", replaying)):
        yield Comparison(f"{name}, {prompts:,} prompts", small, large, "itself at ten times")


def _folder(work: Path, prompts: int, port: int) -> Path:
    folder = work / str(prompts)
    folder.mkdir(exist_ok=True)
    for name in ("seed", "test", "pool"):
        target = {} if name == "pool" else {"expected": {"size": 1}}
        rows = (
            {"request": f"How large is parcel {number} of the {name}?"} | target for number in range(prompts)
        )
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    (folder / "schema.json").write_text('{"type": "object", "required": ["size"]}')
    (folder / "model.yml").write_text(_MODEL.format(port=port))
    return folder
