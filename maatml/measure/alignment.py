"""Lining up two models' Outcomes by id, and refusing them if they are not of the same rows."""

from dataclasses import replace

import numpy as np

from maatml.errors import Problem, Refusal, listing, refuse
from maatml.measure.outcomes import Array, Outcomes
from maatml.measure.pairing import Pair
from maatml.progress import log

_SAME_ROWS = "Evaluate both models on the same rows."
# One table may have been saved in single precision.
_ROUNDING = 1e-6


def aligned(candidate: Outcomes, baseline: Outcomes) -> Pair:
    if candidate.task != baseline.task:
        raise refuse(f"the candidate's task is {candidate.task}, and the baseline's is {baseline.task}")
    if candidate.task == "binary" and candidate.labels[1] != baseline.labels[1]:
        raise refuse("the candidate and the baseline have different positive labels")
    if candidate.ids != baseline.ids:
        baseline = baseline.take(_order(candidate, baseline))
    if len(rows := np.flatnonzero(_other_targets(candidate, baseline))):
        ids = listing(candidate.ids[row] for row in rows.tolist())
        raise refuse(f"the candidate and the baseline have different targets for {ids}", fix=_SAME_ROWS)
    return _sampled_alike(candidate, baseline)


def _order(candidate: Outcomes, baseline: Outcomes) -> Array:
    places, wanted = {name: row for row, name in enumerate(baseline.ids)}, set(candidate.ids)
    alone = {"candidate": wanted - places.keys(), "baseline": places.keys() - wanted}
    if problems := [
        Problem(f"only the {side} has the ids {listing(sorted(ids))}", fix=_SAME_ROWS)
        for side, ids in alone.items()
        if ids
    ]:
        raise Refusal(*problems)
    return np.fromiter(map(places.__getitem__, candidate.ids), np.intp, len(candidate))


def _other_targets(candidate: Outcomes, baseline: Outcomes) -> Array:
    if candidate.target is None or baseline.target is None:
        return np.zeros(len(candidate), bool)
    if not candidate.labels:
        return ~np.isclose(candidate.target, baseline.target, rtol=_ROUNDING, atol=0)
    codes = {label: code for code, label in enumerate(candidate.labels)}
    differs: Array = (
        np.array([codes.get(it, -1) for it in baseline.labels])[baseline.target] != candidate.target
    )
    return differs


def _sampled_alike(candidate: Outcomes, baseline: Outcomes) -> Pair:
    """Groups and weights describe the rows, so what either side knows of them serves both."""
    grouped = candidate if candidate.group_field or not baseline.group_field else baseline
    if candidate.group_field and baseline.group_field and not _same_groups(candidate, baseline):
        fix = "Name the field with --group-by, and give each row the same group in both."
        raise refuse("the candidate and the baseline group their rows differently", fix=fix)
    weights = baseline.weights if candidate.weights is None else candidate.weights
    if weights is not None and baseline.weights is not None and not np.allclose(weights, baseline.weights):
        log.warning("the two sides weigh their rows differently, so the candidate's weights serve both")
    field = grouped.group_field
    shared = {field: grouped.columns[field]} if field else {}
    return Pair(
        *(
            replace(
                side,
                weights=weights,
                columns=shared | dict(side.columns),
                group_field=field,
                repeats=grouped.repeats,
            )
            for side in (candidate, baseline)
        )
    )


def _same_groups(candidate: Outcomes, baseline: Outcomes) -> bool:
    ours, theirs = (np.asarray(side.clusters(), np.int64) for side in (candidate, baseline))
    both = np.unique(ours * (theirs.max() + 1) + theirs)
    return len(both) == len(np.unique(ours)) == len(np.unique(theirs))
