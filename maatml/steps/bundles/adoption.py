"""`runs --adopt`: check a bundle from end to end, and only then let it into the records."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from maatml.errors import listing, refuse
from maatml.records.archives import Archive, open_archive
from maatml.records.bundles import REPORTS, Adopted, Bundle, place_of
from maatml.records.derivations import Sweep
from maatml.records.evaluations import Evaluations
from maatml.records.files import is_held, locked
from maatml.records.output import Output
from maatml.records.reports import Report
from maatml.records.signatures import check_signature
from maatml.steps.bundles.admission import check_belongs, check_vacant
from maatml.steps.bundles.merging import merge
from maatml.steps.bundles.packing import files_behind, incompleteness
from maatml.steps.workspace import Folder, Workspace

_STAGING = ".adopting-"


def adopt(
    folder: Folder,
    bundle: Path | str,
    *,
    force: bool = False,
    trust_store: Path | str | None = None,
    require_trusted_signer: bool = False,
) -> Adopted:
    """Take in a packed run. `force` accepts another version or recipe, and a run that is here already."""
    workspace, path = Workspace.open(folder), Path(bundle)
    with open_archive(path) as archive:
        manifest = Bundle.parse(archive.listed, path)
        store = Path(trust_store) if trust_store else None
        trust = check_signature(manifest.signature, manifest.digest, store, require_trusted_signer)
        if not trust.accepted:
            raise refuse(f"the bundle is not accepted: {trust.reason}", file=path)
        check_belongs(workspace, manifest.run, path, force)
        replaced = check_vacant(workspace, manifest.run, force)
        with _unpacked(workspace.output, archive, manifest) as staged, workspace.output.locked():
            check_vacant(workspace, manifest.run, force)
            # Whoever sends one run of a sweep has chosen it.
            arriving = manifest.run.model_copy(update={"preferred": manifest.run.finished})
            run = merge(workspace.output, manifest.model_copy(update={"run": arriving}), staged)
    return Adopted(
        run_id=run.run_id, files=len(manifest.files), spends=len(run.spends), replaced=replaced, trust=trust
    )


def receive(output: Output, path: Path) -> None:
    """Take in a bundle that passes between a study and its own worker, whatever state its run is in."""
    with open_archive(path) as archive:
        manifest = Bundle.parse(archive.listed, path)
        with _unpacked(output, archive, manifest) as staged, output.locked():
            merge(output, manifest, staged)


@contextmanager
def _unpacked(output: Output, archive: Archive, bundle: Bundle) -> Iterator[Output]:
    """The bundle's files, verified, as the output of a model folder of their own."""
    if fault := incompleteness(bundle):
        raise refuse(f"run {bundle.run.run_id} cannot be adopted: {fault}", file=archive.path)
    with _staging(output) as staged:
        archive.extract(bundle, staged.root)
        if strays := _strays(staged, bundle):
            raise refuse(f"{listing(strays)} is no part of run {bundle.run.run_id}", file=archive.path)
        yield staged


def _strays(staged: Output, bundle: Bundle) -> list[str]:
    run, own = bundle.run, set(bundle.named("run"))
    own |= {name for name in bundle.named("sweep") if Sweep.read(staged.root / name).run_id == run.run_id}
    for name in bundle.named(*REPORTS):
        report = Report.read(staged.root / name)
        subject = report.subject
        if subject and (subject.run_id == run.run_id or subject.weights == run.weights_hash):
            behind = files_behind(report, Evaluations(staged))
            own |= {name, *(path.relative_to(staged.root).as_posix() for path in behind)}
    return [name for name in bundle.files if name not in own or not place_of(name, run.run_id)]


@contextmanager
def _staging(output: Output) -> Iterator[Output]:
    """A folder on the records' own disk, so that taking a file in is a rename."""
    for lock in output.root.glob(f"{_STAGING}*/lock"):
        if not is_held(lock):  # Its command was killed.
            shutil.rmtree(lock.parent, ignore_errors=True)
    is_new = not output.root.exists()
    output.root.mkdir(exist_ok=True)
    try:
        with TemporaryDirectory(prefix=_STAGING, dir=output.root) as name, locked(Path(name) / "lock"):
            staged = Output(Path(name))
            staged.root.mkdir()
            yield staged
    finally:
        if is_new:
            with suppress(OSError):  # It stays if anything was adopted.
                output.root.rmdir()
