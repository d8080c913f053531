"""Whether a candidate is worse than its baseline, on each gated metric."""

from maatml.judge.readings import Reading, gain
from maatml.judge.rules import Limit
from maatml.plan.evaluation import Tier
from maatml.records.verdicts import Change
from maatml.registry import Metric

ONE_ROW_FROM = 30
PLAINLY_WORSE = 0.1


def regression_rule(
    change: Change, metric: Metric, readings: tuple[Reading, Reading], allowance: float | None, tier: Tier
) -> Limit:
    """`readings` are the candidate's and the baseline's. An `allowance` replaces every default."""
    candidate, baseline = readings
    name, shown = f"delta:{change.gate}", {"metric": metric.name, "interval": change.interval}
    moved = f"{change.label} went from {_shown(baseline)} to {_shown(candidate)}"
    doubt = candidate.doubt or (baseline.doubt and f"for the baseline, {baseline.doubt}")
    allowed = "--max-regression sets what is allowed"
    if allowance is None and candidate.count and baseline.count and not doubt:
        is_thin = min(candidate.size, baseline.size) < ONE_ROW_FROM
        allowance = 0.0 if is_thin else 1 / max(candidate.count.n, baseline.count.n)
        unit = "row" if metric.kind == "rate" else "event"
        allowed = (
            f"{f'under {ONE_ROW_FROM} rows, no' if is_thin else 'one'} {unit} may be lost, unless {allowed}"
        )
    loss = None if change.difference is None else -gain(metric, change.difference) + 0.0
    if allowance is not None or doubt or loss is None or loss <= 0:
        return Limit(
            name, loss, "max", allowance or 0.0, doubt, tier, f"{moved} ({allowed}): the loss", shown
        )

    # A metric that counts no rows has no "one row", so it regresses when its paired interval says so.
    if change.interval is None:
        doubt = "it has no paired interval; give --max-regression"
        return Limit(name, loss, "max", 0.0, doubt, tier, moved, shown)
    least = min(-gain(metric, end) for end in (change.interval.lower, change.interval.upper))
    # A handful of groups gives an interval that holds anything, and thin evidence must not ease shipping.
    is_plainly_worse = loss > PLAINLY_WORSE * abs(baseline.value or 0)
    if least <= 0 and change.interval.groups < ONE_ROW_FROM and is_plainly_worse:
        doubt = f"{change.interval.groups} groups are too few to tell that from noise; give --max-regression"
        return Limit(name, loss, "max", 0.0, doubt, tier, f"{moved}, which", shown)
    return Limit(
        name, least, "max", 0.0, None, tier, f"{moved}: even at the kind end of its interval, the loss", shown
    )


def _shown(reading: Reading) -> str:
    return "undefined" if reading.value is None else f"{reading.value:.4g}"
