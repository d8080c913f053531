"""What `audit`, `verify` and `cohort create` found, as Rules."""

from collections.abc import Sequence

from maatml.judge.rules import Condition, judge
from maatml.records.audits import Audit
from maatml.records.cohorts import Need
from maatml.records.decisions import Decision
from maatml.records.results import Verification


def judge_audit(audit: Audit) -> Decision:
    return judge(
        Condition(it.name, it.status == "pass", it.detail, "advisory" if it.status == "warn" else "blocking")
        for it in audit.checks
    )


def judge_readiness(needs: Sequence[Need]) -> Decision:
    """A cohort that is not ready says nothing against a model, so it never fails."""
    unmet = [Condition(need.code, None, need.advice) for need in needs]
    return judge(unmet or [Condition("ready", True, "the cohort is ready")])


def judge_verification(verification: Verification) -> Decision:
    findings = [Condition("whole", False, finding) for finding in verification.findings]
    return judge(findings or [Condition("whole", True, "every file matches the manifest")])
