"""The folders that ship with the package."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent.parent


def shipped(name: Literal["conf", "examples"]) -> Path:
    """Inside the package when it came from a wheel, beside it in a checkout."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name
