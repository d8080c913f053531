"""`runs --adopt`: check a bundle from end to end, and only then let it into the records."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from maatml.errors import Refusal, listing, refuse
from maatml.plan.compiler import compile_plan
from maatml.plan.effects import first_stage
from maatml.plan.overrides import parse_override
from maatml.plan.tree import dotted, flatten
from maatml.progress import log
from maatml.records.archives import Archive, open_archive
from maatml.records.bundles import REPORTS, Adopted, Bundle, place_of
from maatml.records.evaluations import Evaluations
from maatml.records.files import is_held, locked
from maatml.records.output import Output
from maatml.records.reports import Report
from maatml.records.runs import Run, Runs
from maatml.records.signatures import check_signature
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
        _check_belongs(workspace, manifest.run, path, force)
        replaced = _check_vacant(workspace.output, manifest.run, force)
        with _unpacked(workspace.output, archive, manifest) as staged, workspace.output.locked():
            _check_vacant(workspace.output, manifest.run, force)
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


def _check_belongs(workspace: Workspace, run: Run, path: Path, force: bool) -> None:
    plan = workspace.plan
    if (run.name, run.architecture) != (plan.name, plan.architecture):
        theirs, ours = (f"{it.name} ({it.architecture})" for it in (run, plan))
        raise refuse(f"the bundle is of another model: {theirs}, and this folder is {ours}", file=path)
    if run.status != "finished":
        raise refuse(f"run {run.run_id} had not finished training", file=path)
    difference = (
        f"it is of version {run.version}, and this folder is {plan.version}"
        if run.version != plan.version
        else _other_recipe(workspace, run)
    )
    if difference and not force:
        raise refuse(difference, file=path, fix="--force adopts it all the same, as for a baseline.")
    if difference:
        log.warning(difference)


def _other_recipe(workspace: Workspace, run: Run) -> str | None:
    try:
        # Compiling loads plugins, and a bundle never gets to say which code runs.
        overrides = [text for text in run.overrides if parse_override(text).key[0] != "plugins"]
        compiled = compile_plan(workspace.folder, overrides)
    except Refusal as refusal:
        return f"it has another recipe: its overrides do not fit this plan ({refusal.problems[0].message})"
    if compiled.recipe(run.tier) == run.recipe:
        return None
    then, now = flatten(run.plan), compiled.leaves
    changed = [key for key in then | now if then.get(key) != now.get(key)]
    keys = [dotted(key) for key in changed if first_stage(key) in ("prepare", "train")]
    return f"it has another recipe than this folder, in {listing(keys) or 'its smoke settings'}"


def _check_vacant(output: Output, run: Run, force: bool) -> bool:
    """Whether the run is here already."""
    is_here = run.run_id in Runs(output).by_id()
    if is_here and not force:
        raise refuse(f"run {run.run_id} is here already", fix="--force merges the two, and drops no spend.")
    if is_held(output.training_lock(run.run_id)):
        raise refuse(f"run {run.run_id} is training here now")
    return is_here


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
    for name in bundle.named(*REPORTS):
        report = Report.read(staged.root / name)
        if report.subject and (
            report.subject.run_id == run.run_id or report.subject.weights == run.weights_hash
        ):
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
