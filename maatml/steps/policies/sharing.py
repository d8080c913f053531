"""`share`: make the artifact that may leave the team."""

from pathlib import Path

from maatml.errors import Problem, Refusal, refuse
from maatml.judge.disclosure import disclose
from maatml.judge.privacy import release_rules
from maatml.judge.rules import judge
from maatml.plan.documents import read_document
from maatml.plan.release import ReleasePolicy
from maatml.plan.validation import validated
from maatml.records.reports import Report
from maatml.steps.policies.outputs import Location, answering, read_intact

_FIXES = {
    "privacy.audit": "A table needs input.split_column, and a run needs quality_gate.privacy.require_audit. "
    "Or set require_privacy_audit: false.",
}


def share(report: Location, policy: Location, out: Location) -> Report:
    """Rebuild a Report from the parts that a release policy allows. It sends nothing anywhere."""
    with answering([out], [report, policy]):
        release, local = validated(ReleasePolicy, read_document(Path(policy))), read_intact(Path(report))
        if local.disclosure:
            raise refuse("this is a shared artifact already", file=report, fix="Share the local Report.")
        problems = [
            Problem(f"it cannot be shared: it is exploratory, as {it}", report) for it in local.caveats
        ]
        problems += [
            Problem(f"it cannot be shared: {ruling.reason}", report, fix=_FIXES.get(ruling.name))
            for ruling in judge(release_rules(release, local)).rules
            if ruling.status != "pass"
        ]
        if problems:
            raise Refusal(*problems)
        shared = disclose(local, release)
        shared.write(Path(out))
    return shared
