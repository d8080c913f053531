"""maatml as a user installs it, run outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_example_runs_once_installed(source, tmp_path):
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT], check=True)
        package = next(tmp_path.glob("*.whl"))
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no git checkout")
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, package], check=True)

    script = f"""
import maatml, maatml_supervised
from maatml.cli import main
assert maatml.__file__.startswith({str(site)!r}) and maatml_supervised.__file__.startswith({str(site)!r})
for command in ("init tickets", "run tickets trainer=cpu", "report tickets --format html"):
    assert main(command.split()) == 0, command
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True
    )
    assert not list(site.glob("maatml/examples/*/output"))
