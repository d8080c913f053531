"""Rebuilding a Report for outsiders. Whatever is not copied here by name stays local."""

from collections.abc import Iterator, Sequence

from maatml.cells import as_text
from maatml.errors import refuse, suggest
from maatml.judge.policies import as_reported, as_spelt
from maatml.judge.small_cells import Selector, SmallCells
from maatml.plan.release import ReleasePolicy
from maatml.records.base import now
from maatml.records.measurements import Measurement
from maatml.records.privacy import Disclosure, GateStatus
from maatml.records.reports import Report

RELEASED = "released"
"""The column under which a shared artifact lists the slices that it knows by an alias."""


def disclose(report: Report, policy: ReleasePolicy) -> Report:
    noise, source = report.privacy.perturbation, as_reported(report)
    cells = SmallCells(report, max(policy.min_cell_size, report.method.min_slice_size))
    whole = _released(report, cells.metrics_allowed(report, cells.is_in(report)))
    if noise:
        noisy = {name: noise.metrics.get(name) for name in whole.metrics}
        whole = Measurement(rows=whole.rows, groups=whole.groups, metrics=noisy)
    slices: dict[str, dict[str, Measurement]] = {}
    asked = {} if noise else dict(_asked(report, policy))
    aliases = {selector: asked[selector] for selector in cells.slices_allowed(asked)}
    coarse = cells.coarse_slices(list(aliases))
    for (column, value), (field, alias) in aliases.items():
        part = report.slices[column][value]
        allowed = cells.metrics_allowed(part, (column, value) in coarse)
        slices.setdefault(field, {})[alias] = _released(part, allowed)

    local = {
        "metrics": coarse or whole.metrics.keys() != source.metrics.keys(),
        "exact_values": noise,
        "intervals": whole.intervals.keys() != report.intervals.keys(),
        "counts": report.counts,
        "slices": len(aliases) < sum(map(len, report.slices.values())),
        "baseline": report.baseline,
        "privacy_audit": report.privacy.audit,
        "cohort": report.cohort,
        "pathologies": report.pathologies,
        "gate_details": report.gates,
        "provenance": True,
    }
    return Report(
        **dict(whole),
        name=policy.id,
        created=now(),
        task=report.task,
        declared=report.declared,
        method=report.method.model_copy(update={"intervals": report.method.intervals and not noise}),
        slices=slices,
        disclosure=Disclosure(
            values="perturbed" if noise else "exact",
            noise_scale=noise.sensitivity / noise.epsilon if noise else None,
            audited=report.privacy.audit is not None,
            withheld=tuple(part for part, is_withheld in local.items() if is_withheld),
            quality_gate=_gate_status(report) if policy.include_quality_gate else None,
            source=report.checksum,
        ),
    ).sealed()


def _released(part: Measurement, kept: Sequence[str]) -> Measurement:
    """These metrics, without their counts."""
    return Measurement(
        rows=part.rows,
        groups=part.groups,
        metrics={name: part.metrics[name] for name in kept},
        intervals={name: part.intervals[name] for name in kept if name in part.intervals},
    )


def _asked(report: Report, policy: ReleasePolicy) -> Iterator[tuple[Selector, Selector]]:
    """Each slice with its public name. One that is asked for by value comes last, and so keeps its alias."""
    for alias, wanted in sorted(policy.slices.items(), key=lambda it: it[1].value is not None):
        if (parts := report.slices.get(wanted.column)) is None:
            message = f"slices.{alias}: the Report is not sliced by '{wanted.column}'"
            raise refuse(message, fix=suggest(wanted.column, report.slices))
        if wanted.value is None:
            # By size and then by result, since the order of the names would hint at them.
            values = sorted(parts, key=lambda value: (-parts[value].rows, str(parts[value].metrics)))
            yield from (((wanted.column, it), (alias, str(number))) for number, it in enumerate(values, 1))
        elif (value := as_spelt(as_text(wanted.value) or "", parts)) in parts:
            yield (wanted.column, value), (RELEASED, alias)
        else:
            raise refuse(f"slices.{alias}: no row of the Report has that value of '{wanted.column}'")


def _gate_status(report: Report) -> GateStatus | None:
    if (gates := report.gates) is None:
        return None
    schema = gates.policy["schema_version"] if gates.policy else gates.schema_version
    return GateStatus(schema_version=str(schema), status=gates.status)
