"""What the cohort commands print."""

from collections.abc import Callable, Mapping

from maatml.records.cohort_results import CatalogSummary, Created, Exported, Reviewed, Tagged
from maatml.records.cohorts import Bounds, Cohort, Stratum
from maatml.render.blocks import ABSENT, Code, Heading, Table, Text, View, counted, number

STRATUM_COLUMNS = ("stratum", "source", "captured", "selected", "target", "splits", "rule", "status")


def catalog_view(summary: CatalogSummary) -> View:
    formats = f" ({', '.join(summary.formats)})" if summary.formats else ""
    runs = f"{counted(summary.executions, 'run')} of {counted(summary.tasks, 'task')}{formats}"
    yield Text(f"{runs}, {summary.scored:,} with a score of their own")
    yield from excluded_view(summary.excluded)
    rows = [
        (
            f"{axis}={value}",
            f"{count:,}",
            f"{count / summary.executions:.1%}",
            summary.tools[value] if axis == "tool" else "",
        )
        for axis, counts in summary.strata.items()
        for value, count in counts.items()
    ]
    if rows:
        yield Table(("stratum", "runs", "share", "tool class"), rows)
    if summary.out:
        yield Text(f"Wrote {summary.out}")


def created_view(created: Created, typed: Callable[..., str]) -> View:
    """`typed` spells a command, ready to paste."""
    yield from cohort_view(created.cohort)
    yield Text(f"Wrote {created.out}. Next:")
    yield Code(typed("cohort", "review", created.out))
    if created.report:
        yield Code(typed("gate", created.report, "--policy", "POLICY.yaml"))


def tagged_view(tagged: Tagged) -> View:
    yield Text(f"{tagged.id}: {', '.join(tagged.tags) or 'no tags'} (kept in {tagged.file})")


def reviewed_view(done: Reviewed) -> View:
    yield Text(f"Wrote {done.page} and {done.markdown}, with {counted(done.rows, 'run')}.")
    if done.unlinked:
        yield Text(f"{done.unlinked:,} have no link. If their traces moved, pass --traces.", "investigate")


def exported_view(done: Exported) -> View:
    yield Text(f"Wrote {counted(done.rows, 'row')} of {counted(done.tasks, 'task')} to {done.out}.")


def cohort_view(cohort: Cohort) -> View:
    yield Text(selection_line(cohort))
    yield from excluded_view(cohort.excluded)
    if cohort.strata:
        yield Table(STRATUM_COLUMNS, [stratum_row(stratum) for stratum in cohort.strata])
    if cohort.estimates:
        rows = [
            (name, number(bounds.estimate), ends(bounds), change(cohort.stability.moved.get(name)))
            for name, bounds in cohort.estimates.items()
        ]
        yield Table(("metric", "weighted estimate", "95% interval", "moved"), rows)
    yield from stability_view(cohort)
    yield Heading("Readiness")
    yield Text("READY", "pass") if cohort.ready else Text("NOT READY", "investigate")
    yield from (Text(f"- {need.advice}") for need in cohort.needs)


def selection_line(cohort: Cohort) -> str:
    contract = cohort.split_contract
    extra = sum(not member.weight for member in cohort.selection)
    line = f"{len(cohort.selection):,} of {counted(cohort.available, 'run')} selected"
    line += f", {extra:,} of them for coverage alone" if extra else ""
    return f"{line}. Split contract {contract.version} ({contract.id[:12]}): {tally(contract.counts)}."


def stability_view(cohort: Cohort) -> View:
    stability = cohort.stability
    yield Text(f"Stability: {stability.status}, at a tolerance of {stability.tolerance:g}")
    for shift in stability.shifts:
        yield Text(f"- {shift.stratum} went from {shift.before:.0%} to {shift.after:.0%} of the workload")


def excluded_view(excluded: Mapping[str, int]) -> View:
    if excluded:
        yield Text(f"Excluded: {tally(excluded)}", "investigate")


def stratum_row(stratum: Stratum) -> tuple[str | Text, ...]:
    counts = (stratum.available, stratum.captured, stratum.selected, stratum.target)
    is_urgent = stratum.status != "filled" and stratum.rule != "target"
    status = Text(
        stratum.status, "investigate" if is_urgent else "quiet" if stratum.status == "filled" else "plain"
    )
    return stratum.name, *(f"{count:,}" for count in counts), tally(stratum.splits), stratum.rule, status


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or ABSENT


def ends(bounds: Bounds) -> str:
    return ABSENT if bounds.reach is None else f"{number(bounds.lower)} to {number(bounds.upper)}"


def change(amount: float | None) -> str:
    return ABSENT if amount is None else f"{amount:+.3g}"
