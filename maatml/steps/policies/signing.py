"""`keygen` and `sign`."""

import io
import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from maatml.errors import refuse
from maatml.plan.documents import read_document, read_text
from maatml.plan.validation import validated
from maatml.records.decisions import PolicyDecision
from maatml.records.files import lock_beside, locked, write_atomically
from maatml.records.reports import Report
from maatml.records.results import NewKey, Signed
from maatml.records.signatures import TrustStore, create_key, key_id, sign_digest
from maatml.steps.policies.outputs import Location, answering


def keygen(key: Location, *, signer: str | None = None, trust_store: Location | None = None) -> NewKey:
    """Make a private key. With a trust store, which need not exist yet, add the public key to it."""
    key, store = Path(key), Path(trust_store) if trust_store else None
    if store and store.resolve() == key.resolve():
        raise refuse("the key and the trust store need a file each", file=key)
    if store and store.exists():
        validated(TrustStore, read_document(store))
    public_key, signer = create_key(key), signer or key.stem
    if store:
        _enrol(store, key_id(public_key), {"signer_id": signer, "public_key": public_key, "revoked": False})
    return NewKey(
        path=str(key),
        key_id=key_id(public_key),
        signer_id=signer,
        public_key=public_key,
        trust_store=str(store) if store else None,
    )


def sign(file: Location, key: Location, *, out: Location | None = None) -> Signed:
    """Sign a Report, a shared artifact or a decision of `gate`, in place unless `out` is given."""
    file, target = Path(file), Path(out or file)
    with answering([] if target.resolve() == file.resolve() else [target], [key]):
        if not file.is_file():
            raise refuse("no such file", file=file)
        stored = file.read_bytes()
        record = (PolicyDecision if b'"quality-decision/v' in stored else Report).parse(stored, file)
        if record.edited:
            raise refuse("it was changed after it was written, so it will not be signed", file=file)
        signature = sign_digest(record.checksum, Path(key))
        # The stored fields, and not today's, are what the checksum covers.
        document = json.loads(stored) | {"signature": signature.model_dump(mode="json")}
        write_atomically(target, _as_json(document))
    return Signed(path=str(target), key_id=key_id(signature.public_key), checksum=record.checksum)


def _enrol(store: Path, name: str, entry: dict[str, Any]) -> None:
    yaml, written = YAML(), io.BytesIO()
    yaml.preserve_quotes = True
    document: dict[str, Any] = {"schema_version": "receipt-trust-store/v1"}
    with locked(lock_beside(store)):
        if store.exists():
            document = yaml.load(read_text(store))
        document.setdefault("keys", {})[name] = entry
        yaml.dump(document, written)
        write_atomically(store, _as_json(document) if store.suffix == ".json" else written.getvalue())


def _as_json(document: object) -> bytes:
    return json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n"
