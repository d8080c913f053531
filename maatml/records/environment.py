"""The machine and software that a run was trained or evaluated on."""

import platform
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from pydantic import JsonValue

from maatml.records.base import Part

_PACKAGES = (
    "maatml", "torch", "lightning", "numpy", "scipy", "safetensors", "transformers", "tokenizers", "peft",
    "hydra-core", "pydantic", "duckdb",
)  # fmt: skip


class Environment(Part):
    git_sha: str | None
    git_dirty: bool | None
    python: str
    os: str
    packages: dict[str, str]
    torch: dict[str, JsonValue]
    """CUDA, cuDNN, GPUs, driver and determinism settings, where the model ran."""


def describe_environment(folder: Path, torch: Mapping[str, JsonValue]) -> Environment:
    packages = {}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            packages[name] = metadata.version(name)
    sha = _git(folder, "rev-parse", "HEAD")
    return Environment(
        git_sha=sha,
        git_dirty=None if sha is None else bool(_git(folder, "status", "--porcelain", "-uno", ".")),
        python=platform.python_version(),
        os=f"{platform.system()} {platform.release()} {platform.machine()}",
        packages=packages,
        torch=dict(torch),
    )


def _git(folder: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
