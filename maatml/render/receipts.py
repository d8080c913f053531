"""Views of a table's receipt, of a policy's decision and of a shared artifact."""

import json

from maatml.plan.tree import dotted, flatten
from maatml.records.decisions import PolicyDecision
from maatml.records.reports import Report
from maatml.records.results import NewKey, Signed
from maatml.render.blocks import Code, Heading, Table, Text, View, setting
from maatml.render.decisions import decision_view
from maatml.render.reports import report_view

_POLICY = "Quality policy"


def receipt_view(report: Report) -> View:
    yield from report_view(report)
    if report.gates:
        yield from decision_view(report.gates, _POLICY, "rule")


def policy_decision_view(decision: PolicyDecision) -> View:
    source = decision.source
    signer = f", signed by {source.signer_id}" if source.signer_id else ""
    yield from decision_view(decision, f"{_POLICY} on {source.file} ({source.checksum[:12]}{signer})", "rule")


def receipt_page(report: Report) -> View:
    """With what a reader needs in order to check it: the policy in full, and the hashes."""
    yield from receipt_view(report)
    if report.gates and report.gates.policy:
        yield Heading("The policy")
        rules = flatten(report.gates.policy)
        yield Table(("key", "value"), [(dotted(key), setting(it)) for key, it in rules.items()])
    yield Heading("Provenance")
    if report.source:
        yield Text(f"The table {report.source.file} has the SHA-256 {report.source.sha256}.")
    yield Text(f"The receipt of {report.created} has the checksum {report.checksum}.")


def key_view(key: NewKey) -> View:
    advice = "Keep it out of version control."
    yield Text(f"The private key {key.key_id} is in {key.path}, which only you can read. {advice}")
    if key.trust_store:
        yield Text(f"Its public key is now in {key.trust_store}.")
    else:
        entry = key.model_dump(include={"signer_id", "public_key"})
        yield Text("Recipients add this under `keys` in their trust store:")
        yield Code(f"{json.dumps(key.key_id)}: {json.dumps(entry, ensure_ascii=False)}")


def signed_view(signed: Signed) -> View:
    yield Text(f"Signed {signed.path} with key {signed.key_id}.")
