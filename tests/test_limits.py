"""Input past each stated limit is refused, by a process that has little memory and little time."""

import gzip
import json
import resource
import subprocess
import sys
import tarfile

import pytest

from tests.support import echo_folder

MEMORY, SECONDS = 1536 << 20, 30
ROW = {"request": "a", "expected": "yes"}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def nested(depth):
    return "[" * depth + "]" * depth


def appended(path, text):
    with path.open("a") as stream:
        stream.write(text)


def aliases(folder):
    appended(
        folder / "model.yml",
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)),
    )
    return "plan .", "50,000 values"


def deep_configuration(folder):
    appended(folder / "model.yml", f"task: {nested(5_000)}")
    return "plan .", "32 levels"


def large_configuration(folder):
    appended(folder / "model.yml", "#" * (1 << 20))
    return "plan .", "256 KiB"


def large_sweep(folder):
    return "plan . --multirun training.seed=range(0,1000000000)", "1,000"


def long_row(folder):
    with (folder / "train.jsonl").open("ab") as stream:
        stream.truncate(MEMORY)
    return "prepare .", "64 MiB"


def wide_row(folder):
    appended(folder / "train.jsonl", json.dumps(ROW | {f"c{n}": 1 for n in range(100_000)}))
    return "prepare .", "20,000"


def deep_row(folder):
    appended(folder / "train.jsonl", json.dumps(ROW | {"extra": "NEST"}).replace('"NEST"', nested(101)))
    return "prepare .", "train.jsonl:41: 'extra' nests deeper than 100 levels"


def very_deep_row(folder):
    appended(folder / "train.jsonl", f'{{"a": {nested(1_000_000)}}}')
    return "prepare .", "train.jsonl:41"


def deep_trace(folder):
    appended(folder / "traces.jsonl", f'{{"id": "a", "messages": {nested(1_000_000)}}}\n')
    return "cohort catalog traces.jsonl", "nested"


def large_trace(folder):
    with (folder / "traces.json").open("wb") as stream:
        stream.write(b"[\n")
        stream.truncate(4 << 30)
    return "cohort catalog traces.json", "GiB"


def bundle_that_inflates(folder):
    header = tarfile.TarInfo("manifest.json")
    header.size = 4 << 30
    zeros = gzip.compress(bytes(64 << 20))
    (folder / "bundle.tar.gz").write_bytes(gzip.compress(header.tobuf()) + zeros * 64)
    return "runs . --adopt bundle.tar.gz", "bundle.tar.gz"


@pytest.mark.parametrize(
    "oversize",
    [
        *(aliases, deep_configuration, large_configuration, large_sweep),
        *(long_row, wide_row, deep_row, very_deep_row),
        *(deep_trace, large_trace, bundle_that_inflates),
    ],
)
def test_it_is_refused_within_the_caps(tmp_path, oversize):
    command, words = oversize(echo_folder(tmp_path))
    command = [sys.executable, "-m", "maatml", *command.split()]
    finished = subprocess.run(command, cwd=tmp_path, preexec_fn=capped, capture_output=True, text=True)
    assert (finished.returncode, words in finished.stderr) == (2, True), finished.stderr[-500:]
