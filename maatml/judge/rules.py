"""The one rule engine. Gates, policies, pathologies, ship-check and readiness all compile to its Rules."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from maatml.plan.evaluation import Bound, Tier
from maatml.records.decisions import Decision, Ruling, Status

NO_RULES = "there is no blocking rule, and no rules is not a pass"


@dataclass(frozen=True)
class Limit:
    """A number against an inclusive bound."""

    name: str
    observed: float | None
    bound: Bound
    threshold: float
    doubt: str | None = None
    """Why the evidence cannot decide, whatever the number."""
    tier: Tier = "blocking"
    subject: str | None = None
    """What the reason calls the number. By default, the rule's name."""
    shown: dict[str, Any] = field(default_factory=dict)
    """Further fields of the Ruling, such as the count and interval behind the number."""


@dataclass(frozen=True)
class Condition:
    """Something that must hold. None: the evidence does not say."""

    name: str
    holds: bool | None
    reason: str
    tier: Tier = "blocking"
    shown: dict[str, Any] = field(default_factory=dict)


Rule = Limit | Condition


def within(value: float, bound: Bound, threshold: float) -> bool:
    """Bounds are inclusive, and float error does not decide them."""
    on_the_right_side = value >= threshold if bound == "min" else value <= threshold
    return on_the_right_side or math.isclose(value, threshold, rel_tol=1e-9, abs_tol=1e-12)


def judge(rules: Iterable[Rule]) -> Decision:
    return decide([rule_on(rule) for rule in rules])


def decide(rulings: Sequence[Ruling]) -> Decision:
    """Fail beats investigate, and advisory rules decide nothing."""
    blocking = [ruling for ruling in rulings if ruling.tier == "blocking"]
    status = worst(ruling.status for ruling in blocking) if blocking else "investigate"
    unmet = [ruling for ruling in rulings if ruling.status != "pass"]
    return Decision(
        status=status,
        passed=status == "pass",
        rules=tuple(rulings),
        failed=tuple(dict.fromkeys(ruling.name for ruling in unmet if ruling.tier == "blocking")),
        advisory_failed=tuple(dict.fromkeys(ruling.name for ruling in unmet if ruling.tier == "advisory")),
        reasons=tuple(it.reason for it in unmet if it.tier == "blocking") if blocking else (NO_RULES,),
    )


def worst(statuses: Iterable[Status]) -> Status:
    order: tuple[Status, ...] = ("pass", "investigate", "fail")
    return max(statuses, key=order.index, default="pass")


def rule_on(rule: Rule) -> Ruling:
    if isinstance(rule, Condition):
        status: Status = "investigate" if rule.holds is None else "pass" if rule.holds else "fail"
        reason = rule.reason + _remedy(rule)
        return Ruling(name=rule.name, status=status, reason=reason, tier=rule.tier, **rule.shown)
    observed = rule.observed if rule.observed is not None and math.isfinite(rule.observed) else None
    status, reason = _weigh(rule, observed)
    return Ruling(
        name=rule.name,
        status=status,
        reason=f"{rule.subject or rule.name} {reason}{_remedy(rule)}",
        tier=rule.tier,
        observed=observed,
        bound=rule.bound,
        threshold=rule.threshold,
        **rule.shown,
    )


def _remedy(rule: Rule) -> str:
    if not (needed := rule.shown.get("rows_needed")):
        return ""
    unit = rule.shown.get("unit", "rows")
    each = f", each a new {field}" if (field := rule.shown.get("group_field")) else ""
    return f"; it needs about {needed:,} more {unit if needed > 1 else unit[:-1]}{each}"


def _weigh(rule: Limit, observed: float | None) -> tuple[Status, str]:
    if rule.doubt or observed is None:
        return "investigate", f"cannot be judged: {rule.doubt or 'it is undefined on these rows'}"
    limit = f"the {'minimum' if rule.bound == 'min' else 'maximum'} of {rule.threshold:g}"
    if within(observed, rule.bound, rule.threshold):
        return "pass", f"is {observed:.4g}, within {limit}"
    side: Literal["below", "above"] = "below" if rule.bound == "min" else "above"
    return "fail", f"is {_told_apart(observed, rule.threshold)}, {side} {limit}"


def _told_apart(value: float, other: float) -> str:
    """`value` with enough digits to differ from `other`."""
    return next(text for digits in range(4, 18) if (text := f"{value:.{digits}g}") != f"{other:.{digits}g}")
