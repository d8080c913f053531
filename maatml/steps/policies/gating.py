"""`gate`: judge a stored Report by a policy, and leave the Report as it is."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from maatml.errors import refuse
from maatml.judge.policies import policy_rules
from maatml.judge.rules import Condition, judge
from maatml.plan.policy_files import read_policy
from maatml.records.base import now
from maatml.records.decisions import Judged, PolicyDecision
from maatml.records.reports import Report
from maatml.records.signatures import Trust, check_signature
from maatml.steps.cohorts.files import evidence_of
from maatml.steps.policies.outputs import Location, answering


def gate(
    report: Location,
    policy: Location,
    *,
    out: Location | None = None,
    trust_store: Location | None = None,
    require_trusted_signer: bool = False,
) -> PolicyDecision:
    """`policy` is a file, or the name of a preset. Evidence that cannot be trusted is not judged at all."""
    with answering([out], [report, policy, trust_store]):
        rules, file = read_policy(policy), evidence_of(Path(report))
        if not file.is_file():
            raise refuse("no such file", file=file)
        stored = file.read_bytes()
        evidence = Report.parse(stored, file)
        store = Path(trust_store) if trust_store else None
        trust = check_signature(evidence.signature, evidence.checksum, store, require_trusted_signer)
        verdict = judge([*_objections(evidence, trust)] or policy_rules(rules, evidence))
        source = Judged(
            file=file.name,
            sha256=hashlib.sha256(stored).hexdigest(),
            checksum=evidence.checksum,
            signer_id=None if evidence.edited else trust.signer_id,
        )
        fields = {name: value for name, value in verdict if name != "schema_version"}
        decision = PolicyDecision(**fields, created=now(), source=source, policy=rules.recorded()).sealed()
        if out:
            decision.write(Path(out))
    return decision


def _objections(report: Report, trust: Trust) -> Iterator[Condition]:
    if report.edited:
        yield Condition("source.integrity", None, "the Report was changed after it was written")
    if not trust.accepted:
        yield Condition("source.signature", None, f"the Report cannot be trusted: {trust.reason}")
    for caveat in report.caveats:
        yield Condition("source.evidence", None, f"the Report is exploratory: {caveat}")
