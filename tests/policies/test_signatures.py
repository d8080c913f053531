"""`keygen`, `sign`, and the trust store."""

import base64
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from maatml import steps
from maatml.records.reports import Report
from maatml.records.seals import checksum_of
from tests.policies.tables import gated, off_by, scored, stored, written
from tests.support import maatml

POLICY = {"metric": {"rmse": {"max": 0.5}}}
TRUSTING = ("--trust-store", "trust.json")
REQUIRED = (*TRUSTING, "--require-trusted-signer")


@pytest.fixture
def report():
    maatml("keygen", "team.key", "--signer", "Data Governance", *TRUSTING)
    maatml("sign", scored(off_by([0.1] * 30)), "--key", "team.key")
    return "report.json"


def test_a_key_is_private_and_replaces_nothing(report):
    key = Path("team.key")
    before = key.read_bytes()
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    maatml("keygen", key, code=2)
    maatml("sign", report, "--key", key, "--out", key, code=2)
    assert key.read_bytes() == before


def test_a_trusted_signer_is_recorded_and_anyone_can_check_the_signature(report):
    gated(report, POLICY, 0, *REQUIRED, "--out", "decision.json")
    assert stored("decision.json")["source"]["signer_id"] == "Data Governance"
    maatml("sign", "decision.json", "--key", "team.key")
    for record in map(stored, (report, "decision.json")):
        signature = record["signature"]
        message = f"maatml-signature/v1\n{record['checksum']}\n{signature['signed_at']}"
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(signature["public_key"]))
        key.verify(base64.b64decode(signature["value"]), message.encode())


@pytest.mark.parametrize("options", [TRUSTING, REQUIRED])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"revoked": True}, "is revoked"),
        ({"expires_at": "2020-01-01"}, "expired"),
        ({"valid_from": "2999-01-01T00:00:00Z"}, "not valid until"),
    ],
)
def test_a_key_that_the_store_has_withdrawn_is_never_accepted(report, change, message, options):
    store = stored("trust.json")
    next(iter(store["keys"].values())).update(change)
    written("trust.json", store)
    assert message in gated(report, POLICY, 2, *options)["source.signature"]["reason"]


def test_an_unsigned_report_or_a_stranger_passes_only_where_no_signer_is_required(report):
    maatml("keygen", "stranger.key")
    maatml("sign", report, "--key", "stranger.key", "--out", "other.json")
    for file in ("other.json", scored("table.csv")):
        gated(file, POLICY, 0, *TRUSTING)
        gated(file, POLICY, 2, *REQUIRED)
    assert "--trust-store" in maatml("gate", report, "--policy", "policy.yaml", REQUIRED[-1], code=2).err


def test_a_signature_shows_an_edit_whose_checksum_was_made_to_fit(report):
    edited = stored(report) | {"name": "another"}
    assert "will not be signed" in maatml("sign", written(report, edited), "--key", "team.key", code=2).err
    written(report, edited | {"checksum": checksum_of(edited)})
    assert list(gated(report, POLICY, 2)) == ["source.signature"]


def test_a_report_from_before_a_field_was_added_can_be_signed_and_gated(report):
    earlier = stored(report)
    del earlier["cohort"], earlier["signature"]
    maatml("sign", written(report, earlier | {"checksum": checksum_of(earlier)}), "--key", "team.key")
    gated(report, POLICY, 0, *REQUIRED)


def test_rewriting_a_report_reseals_it_but_launders_no_edit(report):
    Report.read(Path(report)).model_copy(update={"name": "copy"}).write(Path("copy.json"))
    copy = Report.read(Path("copy.json"))
    assert (copy.edited, copy.signature) == (False, None)
    written(report, stored(report) | {"rows": 900})
    Report.read(Path(report)).model_copy(update={"name": "copy"}).write(Path("copy.json"))
    assert Report.read(Path("copy.json")).edited


def test_keygen_adds_to_a_store_and_keeps_its_comments():
    written("trust.yaml", "# Reviewed each quarter.\nschema_version: receipt-trust-store/v1\n")
    keys = [maatml("keygen", name, "--trust-store", "trust.yaml", "--json").json for name in "ab"]
    text = Path("trust.yaml").read_text()
    assert text.startswith("# Reviewed")
    assert all(key["public_key"] in text for key in keys)


def test_a_bad_store_or_key_is_refused(report):
    store = "schema_version: receipt-trust-store/v1\nkeys:\n  one: {signer_id: a, public_key: AAAA}"
    options = ["--policy", "no_regression", "--trust-store", written("trust.yaml", store)]
    assert "trust.yaml:3" in maatml("gate", report, *options, code=2).err
    assert "Ed25519" in maatml("sign", report, "--key", "table.csv", code=2).err


def test_keys_made_at_once_all_reach_the_trust_store():
    keygen = steps.keygen
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda number: keygen(f"{number}.key", trust_store="trust.json"), range(8)))
    assert stored("trust.json")["keys"].keys() == {key.key_id for key in made}
