"""`verify`: check that an export is whole and unchanged. It runs nothing in it."""

from collections.abc import Iterator
from pathlib import Path

from maatml.digests import digest_files, digest_value
from maatml.errors import Refusal, refuse
from maatml.records.exports import MANIFEST, Manifest
from maatml.records.results import Verification


def verify(path: Path | str) -> Verification:
    """Check an export, given its folder or its manifest."""
    path = Path(path)
    if not path.exists():
        raise refuse("no such export", file=path)
    file = path if path.is_file() else path / MANIFEST
    try:
        manifest = Manifest.read(file)
    except Refusal as refusal:
        return Verification(path=str(path), ok=False, findings=tuple(map(str, refusal.problems)))
    findings = tuple(_findings(file, manifest))
    return Verification(
        path=str(path),
        ok=not findings,
        findings=findings,
        files=len(manifest.files),
        ungated=manifest.ungated,
    )


def _findings(file: Path, manifest: Manifest) -> Iterator[str]:
    if manifest.edited:
        yield f"{file.name} was edited"
    weights = {name: manifest.files.get(name) for name in manifest.weights}
    if not weights or digest_value(weights) != manifest.weights_hash:
        yield "the manifest does not list the weights that were evaluated"
    present = digest_files(file.parent)
    del present[file.name]
    for name in sorted(present.keys() | manifest.files.keys()):
        if name not in present:
            yield f"{name} is missing"
        elif name not in manifest.files:
            yield f"{name} is not in the manifest"
        elif present[name] != manifest.files[name]:
            yield f"{name} was changed"
