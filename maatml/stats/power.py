"""How much more evidence would settle a rule."""

from math import ceil

from maatml.registry import MetricKind


def rows_needed(
    value: float | None,
    lower: float | None,
    upper: float | None,
    limit: float,
    size: int,
    *,
    kind: MetricKind = "other",
) -> int | None:
    """About how many units beyond `size` would put the whole interval on the estimate's side of `limit`.

    It assumes that the estimate holds. 0 means that the interval is there already, and None that no amount
    of data would do. `kind` is the metric's; a difference is always "other".
    """
    if value is None or value == limit:
        return None
    bound = lower if value > limit else upper
    if bound is None:
        return None
    if abs(bound - value) <= abs(limit - value):
        return 0
    growth = ((bound - value) / (limit - value)) ** 2
    # A count's bound is where the variance at the bound, not at the estimate, just explains the distance.
    at_limit, at_bound = _variance(limit, kind), _variance(bound, kind)
    if at_limit > 0 and at_bound > 0:
        growth *= at_limit / at_bound
    return max(ceil(size * growth - 1e-9) - size, 1)


def _variance(value: float, kind: MetricKind) -> float:
    return {"rate": value * (1 - value), "exposure": value, "other": 1.0}[kind]
