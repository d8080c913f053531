"""Runs the commands that the docs show, each page in an empty folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import maatml

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
FENCE = re.compile(r"^```(?P<language>\w+)(?: title=\"(?P<file>[^\"]+)\")?\n(?P<body>.*?)^```", re.M | re.S)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text("utf-8")], ids=name_of
)
def test_the_commands_run(page, tmp_path, monkeypatch):
    """A block with a title is saved as that file, and each `$` line of a console block is run."""
    monkeypatch.chdir(tmp_path)
    for block in FENCE.finditer(page.read_text("utf-8")):
        if block["file"]:
            Path(block["file"]).parent.mkdir(parents=True, exist_ok=True)
            Path(block["file"]).write_text(block["body"], "utf-8")
        lines = block["body"].replace("\\\n", " ").splitlines() if block["language"] == "console" else []
        for line in (line[2:] for line in lines if line.startswith("$ ")):
            exits = re.search(r"# exits (\d)", line)
            run(line, int(exits[1]) if exits else 0, monkeypatch)


def run(line, code, monkeypatch):
    program, *words = shlex.split(line, comments=True)
    if program == "cd":
        monkeypatch.chdir(words[0])
    elif program == "maatml" and not re.search(r"[*|>$]", line):
        maatml(*words, code=code)
    else:
        path = f'PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"; '
        finished = subprocess.run(["bash", "-c", path + line], capture_output=True, text=True)
        assert finished.returncode == code, f"{line}\n{finished.stdout}{finished.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
