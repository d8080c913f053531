"""Breaks a command at one write after another, and checks the folder each time.

It is a program of its own, so that it can import torch once and fork for each trial. An audit hook sees every
file operation of the child, and at the chosen one kills it or has the disk fill.
"""

import errno
import json
import os
import resource
import shutil
import signal
import sys
from pathlib import Path

import maatml.engine.training
from maatml import steps
from maatml.data.prepared import prepared_folder, read_lock
from maatml.digests import digest_file
from maatml.records.files import settled
from tests.support import echo_folder, maatml, scored_rows, write_rows

EVALUATION = """gates: {accuracy: 0.8}
operating_point: {objective: recall, budget: {metric: false_positive_rate, max: 0.2}}"""

COMMANDS = {
    "prepare": "prepare model",
    "train": "train model --seed 3",
    "study": "train model --seeds 2",
    "evaluate": "evaluate model --gate --no-cache",
    "explore": "evaluate model --split train",
    "blind": "evaluate model --blind --force",
    "floors": "gates derive model --write",
    "threshold": "operating-point derive model --write --confirm-on-test",
    "ship-check": "ship-check model",
    "export": "export model",
    "run": "run model --seed 5",
    "report": "report model",
    "pack": "runs model --pack latest",
    "adopt": "runs model --adopt bundle.tar.gz --force",
    "score": "score table.jsonl --out receipt.json",
    "cohort": "cohort create agent/traces --out cohort.json",
    "init": "init fresh",
}
KILLED = 137


def build(template):
    folder = echo_folder(template / "model", EVALUATION)
    steps.run(folder)
    steps.evaluate(folder, split="val")
    steps.ship_check(folder)
    shutil.copy(
        folder / maatml("runs", folder, "--pack", "latest", "--json").json["bundle"],
        template / "bundle.tar.gz",
    )
    write_rows(template / "table.jsonl", [{"target": n % 7, "prediction": n % 5 + 0.5} for n in range(50)])
    steps.init(template / "agent", example="agent")


def in_child(words, fault, at):
    """Run the command, with the fault at its write number `at`. Return its writes and its exit code."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with os.fdopen(reader, "rb") as marks:
            return len(marks.read()), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    writes, here = 0, str(Path.cwd())

    def hook(event, arguments):
        nonlocal writes
        opens_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (opens_to_write or event in ("os.rename", "os.remove", "os.rmdir")):
            return
        if isinstance(arguments[0], int) or not os.path.abspath(arguments[0]).startswith(here):  # noqa: PTH100
            return
        writes += 1
        os.write(writer, b".")
        if writes == at and fault == "kill":
            os._exit(KILLED)
        if writes == at:
            # From here a file takes a few bytes and no more, as on a disk that has just filled.
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))
        if at and writes > at + 1 and opens_to_write:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(hook)
    try:
        os._exit(maatml(*words, code=None).code)
    finally:
        os._exit(99)


def records(root):
    """What may only grow: each journal's lines, and each numbered Report."""
    output = root / "model/output"
    journals = [*output.glob("*.jsonl"), *output.glob("ledger/*.jsonl")]
    return {
        path.relative_to(root): path.read_bytes() for path in (*journals, *output.glob("eval/*.[0-9]*.json"))
    }


def check(root, before, models):
    for name, data in before.items():
        assert (root / name).read_bytes().startswith(data), f"{name} lost a record"
    for path in root.rglob("*.json"):
        if not any(part.startswith(".") for part in path.relative_to(root).parts):
            json.loads(path.read_bytes())
    folder = root / "model"
    assert (folder / "model.yml").read_text() in models
    for name, population in read_lock(folder).populations.items():
        assert digest_file(prepared_folder(folder) / f"{name}.jsonl") == population.sha256
    for run in steps.runs(folder).runs:
        export = settled(folder / "output/export" / run.run_id)
        assert not export.exists() or steps.verify(export).ok


def trials(work, name, most):
    template, root, words = work / "template", work / "trial", COMMANDS[name].split()

    def fresh_copy():
        os.chdir(work)
        shutil.rmtree(root, ignore_errors=True)
        os.chdir(shutil.copytree(template, root))
        if name == "prepare":
            write_rows(root / "model/train.jsonl", scored_rows("more", 60))

    fresh_copy()
    before, models = records(root), {(root / "model/model.yml").read_text()}
    writes, unbroken = in_child(words, None, 0)
    assert writes, "the command wrote nothing"
    assert unbroken in (0, 2)
    models.add((root / "model/model.yml").read_text())
    points = sorted({1 + (writes - 1) * step // (most - 1) for step in range(most)})
    for fault, at in [(fault, at) for at in points for fault in ("kill", "full disk")]:
        print(name, fault, f"at write {at} of {writes}", flush=True)
        fresh_copy()
        _, code = in_child(words, fault, at)
        assert code == KILLED if fault == "kill" else code in (unbroken, 2, 3), code
        check(root, before, models)
        is_done = name == "init" and (root / "fresh/model.yml").exists()
        maatml(*words, code=2 if is_done else unbroken)
        check(root, before, models)
        maatml("audit", "model", "--recompute")


if __name__ == "__main__":
    work = Path(sys.argv[1])
    build(work / "template")
    for name in sys.argv[3:] or COMMANDS:
        trials(work, name, int(sys.argv[2]))
