"""`export`: a folder that holds all that `predict` needs, and the evidence that it shipped on."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from maatml.data.attribution import render_attribution
from maatml.digests import digest_files, digest_value
from maatml.errors import Problem, Refusal, refuse
from maatml.plan.plugins import digest_plugins, plugin_files
from maatml.records.base import now
from maatml.records.corpus import CorpusLock
from maatml.records.decisions import GateDecision
from maatml.records.exports import MANIFEST, REPORT, Manifest
from maatml.records.files import locked, staged_folder
from maatml.records.reports import Report
from maatml.records.results import Export
from maatml.records.runs import LATEST, Run
from maatml.steps.evaluation import check_gateable
from maatml.steps.forecast import exported_plan
from maatml.steps.verdicts.evidence import current_evidence
from maatml.steps.verdicts.release import clearance, note_release
from maatml.steps.workspace import Folder, Workspace


def export(
    folder: Folder,
    run: str = LATEST,
    *,
    out: Folder | None = None,
    ungated: bool = False,
    overrides: Sequence[str] = (),
) -> Export:
    """Export a run that is cleared for release, or with `ungated` any run."""
    workspace = Workspace.open(folder, overrides)
    if not ungated:
        check_gateable(workspace, "export")
    found = workspace.runs.finished(run)
    report, objections = current_evidence(workspace, found)
    decision = clearance(workspace, found, report, objections)
    if not (decision.passed or ungated):
        fix = "--ungated exports it, marked so."
        summary = Problem(f"run {found.run_id} is not cleared for export", fix=fix)
        raise Refusal(*map(Problem, decision.reasons), summary)
    verdict = None if objections else report, decision
    return write_export(workspace, found, verdict, ungated, Path(out) if out else None)


def write_export(
    workspace: Workspace,
    run: Run,
    verdict: tuple[Report | None, GateDecision],
    ungated: bool,
    out: Path | None = None,
) -> Export:
    if fault := workspace.weights_fault(run):
        raise refuse(fault, fix="Restore them, or train again.")
    (report, decision), plan = verdict, workspace.plan
    target = (out or workspace.output.export(run.run_id)).resolve()
    lock = CorpusLock.read(workspace.output.corpus_lock(run.run_id))
    with _replacing(workspace, target) as draft:
        weights, plugins = _copy_model(workspace, run, draft)
        if report:
            report.write(draft / REPORT)
        if attribution := render_attribution(lock):
            (draft / "ATTRIBUTION.md").write_text(attribution, encoding="utf-8")
        manifest = Manifest(
            name=plan.name,
            version=plan.version,
            run_id=run.run_id,
            tier=run.tier,
            ungated=ungated,
            created=now(),
            architecture=run.architecture,
            predictor=workspace.compiled.wiring.predictor_name,
            plugins=plugins,
            task=run.task,
            reads_text=run.reads_text,
            id_field=plan.dataset.id_field,
            positive_label=plan.dataset.positive_label,
            threshold=report.threshold if report else plan.evaluation.score_threshold,
            max_input_tokens=plan.packaging.max_input_tokens,
            metrics=report.metrics if report else {},
            gates=decision,
            plan=exported_plan(workspace, run),
            corpus_lock=lock,
            weights_hash=digest_value(weights),
            weights=tuple(weights),
            files=digest_files(draft),
        ).sealed()
        manifest.write(draft / MANIFEST)
    if report and not ungated:
        note_release(workspace, run, report)
    return Export(path=str(target), manifest=manifest)


@contextmanager
def _replacing(workspace: Workspace, target: Path) -> Iterator[Path]:
    with locked(workspace.output.lock_of("export")):
        _check_replaceable(target)
        with staged_folder(target) as draft:
            yield draft


def _copy_model(workspace: Workspace, run: Run, draft: Path) -> tuple[dict[str, str], tuple[str, ...]]:
    """The hashes of the weights and the places of the plugins. They must be those that were judged."""
    # The weights stand at the top, where a library that knows their format looks for them.
    shutil.copytree(workspace.weights(run), draft, dirs_exist_ok=True)
    weights = digest_files(draft)
    if taken := weights.keys() & {MANIFEST, REPORT}:
        raise refuse(f"the model saved a file called {min(taken)}, a name that an export needs")
    paths = workspace.compiled.plugin_paths
    plugins = tuple(_copy_plugin(path, draft, f"plugins/{number}") for number, path in enumerate(paths))
    code = digest_plugins([draft / plugin for plugin in plugins]) if plugins else None
    if (digest_value(weights), code) != (run.weights_hash, workspace.plan.contents.get("plugins")):
        raise refuse("the weights or a plugin were edited while this command ran", fix="Run it again.")
    return weights, plugins


def _check_replaceable(target: Path) -> None:
    """Only an empty folder, or an earlier export with nothing added to it, may be replaced."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    try:
        listed = {*Manifest.read(target / MANIFEST).files, MANIFEST}
    except Refusal:
        listed = set()
    present = {path.relative_to(target).as_posix() for path in target.rglob("*") if path.is_file()}
    if not listed or present - listed:
        fix = "Move them, or name another --out."
        raise refuse("it holds files that are not those of an export", file=target, fix=fix)


def _copy_plugin(plugin: Path, export: Path, place: str) -> str:
    for name, file in plugin_files(plugin).items():
        (export / place / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, export / place / name)
    return f"{place}/{plugin.name}"
