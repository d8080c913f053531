"""Views of a plan, and of the differences between two."""

from collections.abc import Iterable

from maatml.plan.tree import dotted, flatten
from maatml.records.results import Diff, DryRun, Started, Step
from maatml.render.blocks import Code, Heading, Table, Text, View, setting


def started_view(started: Started, next_command: str) -> View:
    yield from map(Text, started.notes)
    yield Text(f"Made {started.folder}." + " Next:" * bool(started.next_command))
    if started.next_command:
        yield Code(next_command)


def dry_run_view(dry_run: DryRun) -> View:
    yield Heading(f"Plan {dry_run.hash[:12]}")
    rows: list[tuple[str | Text, ...]] = []
    for key, value in flatten(dry_run.plan).items():
        origin = dry_run.origins[dotted(key)]
        if origin != "default":
            is_limit = key[:2] == ("evaluation", "gates") and key[-1] in ("min", "max")
            provenance = dry_run.gates.get(key[2]) if is_limit else None
            rows.append((dotted(key), setting(value), f"{origin}, {provenance}" if provenance else origin))
        elif value not in (None, []):
            rows.append((Text(dotted(key), "quiet"), setting(value), Text(origin, "quiet")))
    yield Table(("key", "value", "origin"), rows)
    if dry_run.populations:
        yield Text("Rows: " + ", ".join(f"{rows:,} {name}" for name, rows in dry_run.populations.items()))
    yield _steps_table(dry_run.steps)


def _steps_table(steps: Iterable[Step]) -> Table:
    rows = [(step.name, "runs" if step.runs else Text("skipped", "quiet"), step.reason) for step in steps]
    return Table(("step", "", "why"), rows)


def diff_view(diff: Diff) -> View:
    if not diff.changes:
        yield Text(f"{diff.a} and {diff.b} are the same plan.")
        return
    rows = [
        (
            it.key,
            setting(it.a),
            setting(it.b),
            ", ".join(it.stale) or "nothing",
            Text("stale", "investigate") if it.evidence else "holds",
        )
        for it in diff.changes
    ]
    yield Table(("key", diff.a, diff.b, "makes stale", "existing evidence"), rows)
