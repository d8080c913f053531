"""What a release must leave out so that no number on a few rows can be read, or worked out from the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from maatml.judge.readings import read_part
from maatml.records.measurements import Measurement
from maatml.records.reports import Report
from maatml.stats.catalogue import CLASSES_NEEDED

_OF_SOME_ROWS = {"precision", "recall", "false_positive_rate", "coverage", *CLASSES_NEEDED}

Selector = tuple[str, str]


@dataclass(frozen=True)
class SmallCells:
    report: Report
    least: int

    def slices_allowed(self, asked: Iterable[Selector]) -> list[Selector]:
        sizes = {selector: self._slice(selector).rows for selector in asked}
        kept = [selector for selector in sizes if sizes[selector] >= self.least]
        for column in self.report.slices:
            own = [selector for selector in kept if selector[0] == column]
            # The whole less the released slices would give away the few rows that remain.
            if own and 0 < self.report.rows - sum(sizes[selector] for selector in own) < self.least:
                kept.remove(min(own, key=sizes.__getitem__))
        return kept

    def coarse_slices(self, released: Sequence[Selector]) -> set[Selector]:
        """Those with a small cell, and enough others that the whole less the rest shows none."""
        coarse = set(released)
        for column in self.report.slices:
            fine = [it for it in released if it[0] == column and not self.is_in(self._slice(it))]
            fine.sort(key=lambda it: -self._slice(it).rows)
            while fine and self.is_in(self.report, less=[*map(self._slice, fine)]):
                fine.pop()
            coarse.difference_update(fine)
        return coarse

    def is_in(self, part: Measurement, less: Sequence[Measurement] = ()) -> bool:
        """Whether some metric rests on a few rows of `part`, once the parts in `less` are taken from it."""
        return any(
            0 < self._size(part, name) - sum(self._size(other, name) for other in less) < self.least
            for name in part.metrics
            if name not in CLASSES_NEEDED  # They rest on the rows of a rate, and their sizes do not add up.
        )

    def metrics_allowed(self, part: Measurement, is_coarse: bool) -> list[str]:
        """Rates give one another away, so a coarse part keeps only the metrics of all its rows."""
        return [
            name
            for name in part.metrics
            if not is_coarse or (name not in _OF_SOME_ROWS and self._size(part, name) >= part.rows)
        ]

    def _slice(self, selector: Selector) -> Measurement:
        return self.report.slices[selector[0]][selector[1]]

    def _size(self, part: Measurement, metric: str) -> int:
        return read_part(self.report, part, metric).size
