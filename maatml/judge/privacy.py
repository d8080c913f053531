"""Rules on the privacy audit, and the release gate."""

from collections.abc import Iterator
from typing import Any

from maatml.judge.rules import Condition, Rule, within
from maatml.plan.policy import PrivacyRules, RiskLevel
from maatml.plan.release import ReleasePolicy
from maatml.records.privacy import RISK_FROM, MembershipAudit
from maatml.records.reports import Report
from maatml.stats.power import rows_needed

_NO_AUDIT = "the Report holds no privacy audit"


def privacy_rules(rules: PrivacyRules, report: Report) -> Iterator[Rule]:
    if rules.require_audit:
        is_audited = report.privacy.audit or (report.disclosure and report.disclosure.audited)
        reason = "it was audited" if is_audited else _NO_AUDIT
        yield Condition("privacy.audit", bool(is_audited) or None, reason)
    if rules.require_release:
        yield _release_gate_rule(report)
    if rules.max_level:
        yield _risk_rule(report.privacy.audit, rules.max_level)


def release_rules(policy: ReleasePolicy | None, report: Report) -> Iterator[Rule]:
    """Whether the Report may be released, under `policy` and the risk policy that it was made with."""
    if policy:
        state = "is enabled" if policy.enabled else "does not say `enabled: true`"
        yield Condition("release.enabled", policy.enabled, f"the release policy {state}")
        least = max(policy.min_samples, policy.min_cell_size)
        reason = f"there are {report.rows:,} rows, and a release needs {least:,}"
        yield Condition("release.min_samples", report.rows >= least, reason)
    require_audit = report.privacy.require_audit or bool(policy and policy.require_privacy_audit)
    risk = PrivacyRules(require_audit=require_audit, max_level=report.privacy.max_level)
    yield from privacy_rules(risk, report)


def _release_gate_rule(report: Report) -> Condition:
    name, release = "privacy.release_gate", report.privacy.release
    if report.disclosure or (release and release.passed):
        return Condition(name, True, "the release gate passed")
    if release is None:
        return Condition(name, None, "the Report went through no release gate")
    reason = f"the release gate did not pass: {'; '.join(release.reasons)}"
    return Condition(name, False if release.status == "fail" else None, reason)


def _risk_rule(audit: MembershipAudit | None, allowed: RiskLevel) -> Condition:
    name = "privacy.risk_level"
    if audit is None:
        return Condition(name, None, _NO_AUDIT)
    interval = audit.interval
    ceiling = min((start for start in RISK_FROM.values() if start > RISK_FROM[allowed]), default=None)
    shown: dict[str, Any] = {"observed": audit.advantage, "threshold": ceiling, "interval": interval}
    found = f"the membership advantage lies from {interval.lower:.3g} to {interval.upper:.3g}"
    if ceiling is None or not within(interval.upper, "min", ceiling):
        return Condition(name, True, f"{found}, so the risk is at most {allowed}", shown=shown)
    if within(interval.lower, "min", ceiling):
        return Condition(name, False, f"{found}, so the risk is {audit.level}, above {allowed}", shown=shown)
    shown["rows_needed"] = rows_needed(
        audit.advantage, interval.lower, interval.upper, ceiling, interval.groups
    )
    shown["unit"] = "groups" if interval.groups < audit.members + audit.others else "rows"
    return Condition(name, None, f"{found}, and a {allowed} risk ends at {ceiling:g}", shown=shown)
