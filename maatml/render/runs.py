"""Views of runs, and of their way to an export."""

from maatml.records.bundles import Adopted, Packed
from maatml.records.reports import Report
from maatml.records.results import Export, Listed, Listing, Passage, Verification
from maatml.records.runs import Run
from maatml.render.blocks import ABSENT, Code, Table, Text, View, counted, number, setting
from maatml.render.decisions import decision_view
from maatml.render.reports import report_view


def trained_view(run: Run) -> View:
    if selection := run.selection:
        scores = selection.scores.items()
        rows = [
            (name, number(score), Text("chosen" * (name == selection.chosen), "pass"))
            for name, score in scores
        ]
        yield Table(("weights", f"{selection.metric} on val", ""), rows)
    kind = "Smoke run" if run.tier == "smoke" else "Run"
    yield Text(
        f"{kind} {run.run_id} took {counted(run.steps, 'step')} and {run.seconds:.1f} s on {run.device}."
    )


def packed_view(packed: Packed) -> View:
    size = f"{counted(packed.files, 'file')}, {packed.bytes / 1e6:,.1f} MB" + ", signed" * packed.signed
    yield Text(f"Packed run {packed.run_id} ({size}) into {packed.bundle}")


def adopted_view(adopted: Adopted) -> View:
    done = "Merged the bundle into" if adopted.replaced else "Adopted"
    checked = f"{counted(adopted.files, 'file')} verified, {counted(adopted.spends, 'spend')} on record"
    yield Text(f"{done} run {adopted.run_id}: {checked}.")
    yield Text(f"Signature: {adopted.trust.reason}.", "pass" if adopted.trust.signer_id else "quiet")


def evaluation_view(report: Report) -> View:
    yield from report_view(report)
    if report.gates and report.gates.is_telling:
        title = "Gates" if report.gates.enforced else "Gates (--gate enforces them)"
        yield from decision_view(report.gates, title)


def passage_view(passage: Passage, derive_command: str) -> View:
    yield from report_view(passage.report)
    yield from decision_view(passage.gates)
    if passage.verification:
        yield from verification_view(passage.verification)
    elif passage.report.subject and passage.report.subject.tier == "smoke":
        yield Text(
            "A smoke run answers to smoke.gates where they are set, and otherwise to evaluation.gates.",
            "quiet",
        )
    elif not any(ruling.bound and ruling.tier == "blocking" for ruling in passage.gates.rules):
        yield Text("Derive floors from this run, then run again:")
        yield Code(derive_command)


def export_view(export: Export) -> View:
    if export.manifest.ungated:
        yield Text("The manifest marks this export as ungated.", "investigate")
    yield Text(f"Exported run {export.manifest.run_id} to {export.path}")


def verification_view(verification: Verification) -> View:
    yield from (Text(finding, "fail") for finding in verification.findings)
    if verification.ok:
        ungated = ", made without a production pass" if verification.ungated else ""
        yield Text(
            f"The export at {verification.path} is whole: {counted(verification.files, 'file')}{ungated}."
        )


def listing_view(listing: Listing) -> View:
    if not listing.runs:
        yield Text("There are no runs yet.")
        return
    headlines = dict.fromkeys(run.headline for run in listing.runs if run.headline)
    rows: list[tuple[str | Text, ...]] = [
        (
            run.run_id,
            _status(run),
            *(_metric(run, name) for name in headlines),
            _verdict(run),
            " ".join(f"{key}={setting(value)}" for key, value in run.differs.items()),
        )
        for run in listing.runs
    ]
    yield Table(("run", "status", *headlines, "as last judged", "differs in"), rows)


def comparison_view(listing: Listing) -> View:
    runs = listing.runs
    rows: list[tuple[str | Text, ...]] = [
        ("status", *map(_status, runs)),
        ("as last judged", *map(_verdict, runs)),
    ]
    rows.append(("benchmark", *(setting(run.benchmark_version or ABSENT) for run in runs)))
    rows += [(key, *(setting(run.differs[key]) for run in runs)) for key in runs[0].differs]
    metrics = dict.fromkeys(name for run in runs for name in run.metrics)
    rows += [(name, *(_metric(run, name) for run in runs)) for name in metrics]
    yield Table(("", *(run.run_id for run in runs)), rows)


def _status(run: Listed) -> str:
    return run.status + " (smoke)" * (run.tier == "smoke")


def _metric(run: Listed, name: str) -> str:
    return number(run.metrics[name]) if name in run.metrics else ABSENT


def _verdict(run: Listed) -> Text:
    return Text(run.verdict, run.verdict) if run.verdict else Text(ABSENT)
