"""Metrics and intervals on NumPy arrays. Reading the catalogue alone must not import NumPy."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maatml.stats.counts import rate_interval

__all__ = ["rate_interval"]


def __getattr__(name: str) -> Any:
    if name != "rate_interval":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from maatml.stats.counts import rate_interval

    return rate_interval
