"""Ed25519 signatures over a digest, and the trust store that says whose they are."""

import base64
import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from maatml.errors import refuse
from maatml.plan.documents import read_document, read_text
from maatml.plan.validation import validated
from maatml.records.base import Part, now
from maatml.settings import Name, Settings

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_KEY_BYTES = 32
_OWNER_ONLY = 0o600


def _public_key(text: str) -> str:
    """In its one spelling, so that keys can be compared as text."""
    try:
        raw = base64.b64decode(text, validate=True)
    except ValueError:
        raw = b""
    if len(raw) != _KEY_BYTES:
        raise ValueError(f"must be {_KEY_BYTES} bytes in base64")
    return base64.b64encode(raw).decode()


def _moment(value: object) -> datetime:
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError("must be a time such as 2027-01-31 or 2027-01-31T09:00:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


PublicKey = Annotated[str, AfterValidator(_public_key)]
Moment = Annotated[datetime, BeforeValidator(_moment)]


class Signature(Part):
    algorithm: Literal["ed25519"] = "ed25519"
    public_key: PublicKey
    signed_at: str
    value: str


class TrustedKey(Settings):
    signer_id: Name
    public_key: PublicKey
    revoked: bool = False
    valid_from: Moment | None = None
    expires_at: Moment | None = None

    @property
    def fault(self) -> str | None:
        """Judged by today's date, since whoever holds a key can put any date in a signature."""
        today = datetime.now(UTC)
        if self.revoked:
            return "is revoked"
        if self.valid_from and today < self.valid_from:
            return f"is not valid until {self.valid_from.isoformat()}"
        if self.expires_at and today >= self.expires_at:
            return f"expired at {self.expires_at.isoformat()}"
        return None


class TrustStore(Settings):
    schema_version: Literal["receipt-trust-store/v1"]
    keys: dict[str, TrustedKey] = {}


class Trust(Part):
    """What a signature shows."""

    accepted: bool
    reason: str
    """A clause about the signed thing, such as "it is not signed"."""
    signer_id: str | None = None
    """Set only where the trust store vouches for the key."""


def key_id(public_key: str) -> str:
    return hashlib.sha256(base64.b64decode(public_key)).hexdigest()[:16]


def create_key(path: Path) -> str:
    """Write a new private key, as PEM that only its owner can read, and return its public key."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    if os.path.lexists(path):
        raise refuse("a key never replaces a file", file=path, fix="Name a new one.")
    key = Ed25519PrivateKey.generate()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, _OWNER_ONLY)) as stream:
        stream.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return _public_half(key)


def sign_digest(digest: str, key_file: Path) -> Signature:
    key, signed_at = _private_key(key_file), now()
    value = base64.b64encode(key.sign(_message(digest, signed_at))).decode()
    return Signature(public_key=_public_half(key), signed_at=signed_at, value=value)


def check_signature(
    signature: Signature | None, digest: str, trust_store: Path | None = None, require_trusted: bool = False
) -> Trust:
    """A false signature, or one by a revoked or expired key, is never accepted."""
    if require_trusted and trust_store is None:
        raise refuse("--require-trusted-signer needs a --trust-store")
    keys = validated(TrustStore, read_document(trust_store)).keys if trust_store else {}
    if signature is None:
        return Trust(accepted=not require_trusted, reason="it is not signed")
    if not _verifies(signature, digest):
        return Trust(accepted=False, reason="its signature does not match its content")
    entries = [entry for entry in keys.values() if entry.public_key == signature.public_key]
    signed = f"it is signed with key {key_id(signature.public_key)}"
    if not entries:
        return Trust(accepted=not require_trusted, reason=f"{signed}, which no trust store vouches for")
    if faulty := next((entry for entry in entries if entry.fault), None):
        return Trust(accepted=False, reason=f"{signed} of {faulty.signer_id}, which {faulty.fault}")
    return Trust(accepted=True, reason=f"{signed} of {entries[0].signer_id}", signer_id=entries[0].signer_id)


def _message(digest: str, signed_at: str) -> bytes:
    return f"maatml-signature/v1\n{digest}\n{signed_at}".encode()


def _verifies(signature: Signature, digest: str) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(signature.public_key))
        key.verify(base64.b64decode(signature.value, validate=True), _message(digest, signature.signed_at))
    except (InvalidSignature, ValueError):
        return False
    return True


def _private_key(path: Path) -> "Ed25519PrivateKey":
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(read_text(path).encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        fix = "Make one with `maatml keygen`."
        raise refuse("this is not an unencrypted Ed25519 private key in PEM", file=path, fix=fix)
    return key


def _public_half(key: "Ed25519PrivateKey") -> str:
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()
