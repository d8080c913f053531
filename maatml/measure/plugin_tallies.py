"""Each row's part in a plugin's counts, found by calling it on parts. Bounds and slices follow from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maatml.measure.outcomes import Column, Outcomes, Tally
from maatml.measure.plugin_statements import Counts, statement_on
from maatml.progress import track
from maatml.registry import MetricsPlugin, Scored

_MAX_ESCORT = 64


def tallies_of(
    outcomes: Outcomes, plugin: MetricsPlugin, rows: Sequence[Scored], whole: Counts
) -> dict[str, Tally]:
    """Of the metrics whose counts on the parts add up to those on the `whole`."""
    pending = [metric for metric in plugin.metrics if metric.kind != "other" and metric.name in whole]
    tallies: dict[str, Tally] = {}
    counter = _Counter(plugin, rows)
    for parts in _partitions(outcomes):
        if not pending:
            break
        counts = {metric.name: np.zeros((2, len(rows))) for metric in pending}
        with track(f"Measuring {plugin.name}", len(parts)) as advance:
            for part in parts:
                for name, pair in counter.counts(part).items():
                    if name in counts:
                        counts[name][:, part[0]] = pair
                advance(1)
        for metric in pending:
            k, n = counts[metric.name]
            is_possible = min(k.min(), n.min()) >= 0 and (metric.kind == "exposure" or (k <= n).all())
            if is_possible and np.allclose([k.sum(), n.sum()], whole[metric.name], rtol=1e-9):
                tallies[metric.name] = Tally(metric, k, n)
        pending = [metric for metric in pending if metric.name not in tallies]
    return tallies


def _partitions(outcomes: Outcomes) -> Iterator[Sequence[Sequence[int]]]:
    """Single rows; then, for events that span rows, the largest parts of one group, slice and weight."""
    yield [(index,) for index in range(len(outcomes))]
    if outcomes.group_field:
        traits = [column.codes for column in outcomes.columns.values()]
        traits += [] if outcomes.weights is None else [outcomes.weights]
        cells = Column.of(
            map(str, np.unique(np.column_stack(traits), axis=0, return_inverse=True)[1].tolist())
        )
        yield [part.tolist() for part in cells.partition().values()]


@dataclass
class _Counter:
    """Counts any part. One that the plugin cannot take alone is counted with rows that it can, less those."""

    plugin: MetricsPlugin
    rows: Sequence[Scored]

    def counts(self, part: Sequence[int]) -> Counts:
        if (counts := self._alone(part)) is not None:
            return counts
        escort, its_own = self._escort
        together = self._alone([*escort, *part]) or {}
        return {
            name: (together[name][0] - k, together[name][1] - n)
            for name, (k, n) in its_own.items()
            if name in together
        }

    def _alone(self, part: Sequence[int]) -> Counts | None:
        said = statement_on(self.plugin, self.rows, part)
        return said.counts if said else None

    @cached_property
    def _escort(self) -> tuple[list[int], Counts]:
        """A few rows on which the plugin works, and their counts."""
        kept = list(range(len(self.rows)))
        size = len(kept)
        while size > 1 and len(kept) <= _MAX_ESCORT * size:
            size = -(-size // 2)
            for start in reversed(range(0, len(kept), size)):
                if (fewer := kept[:start] + kept[start + size :]) and self._alone(fewer) is not None:
                    kept = fewer
        counts = self._alone(kept) if len(kept) <= _MAX_ESCORT else None
        return (kept, counts) if counts else ([], {})
