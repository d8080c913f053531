"""What a population says of its rows, whichever model predicts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maatml.cells import as_number, as_text
from maatml.data.fingerprints import spell_column
from maatml.data.prepared import Population
from maatml.errors import Refusal, listing, refuse, suggest
from maatml.measure.outcomes import Array, Column, Outcomes
from maatml.plan.compiled import Compiled

WEIGHT_FIELD = "sample_weight"


@dataclass(frozen=True)
class PopulationRows:
    compiled: Compiled
    population: Population

    @cached_property
    def targets(self) -> list[Any]:
        return list(map(self.compiled.task().target, self.population.rows))

    def numeric_targets(self) -> Array:
        return self._numbers(self.targets, f"target '{self.compiled.plan.dataset.target_field}'")

    def check_slices(self) -> None:
        """Refuse a slice field that no row has."""
        rows = self.population.rows
        for index, piece in enumerate(self.compiled.plan.evaluation.slices):
            if not any(piece.field in row for row in rows):
                message = f"no {self.population.name} row has the slice field '{piece.field}'"
                key = ("evaluation", "slices", str(index))
                raise Refusal(self.compiled.problem(key, message, suggest(piece.field, rows[0])))

    @cached_property
    def frame(self) -> Outcomes:
        """All that does not depend on the predictions."""
        plan, population = self.compiled.plan, self.population
        slices = {it.field: tuple(filter(None, map(as_text, it.values))) for it in plan.evaluation.slices}
        columns = {}
        for name in filter(None, dict.fromkeys([population.group_field, *slices])):
            column = self._column(name)
            if column.values or name in slices:
                columns[name] = column if name in slices else Column(column.codes)
        return Outcomes(
            "output",
            population.ids,
            weights=self._weights(),
            columns=columns,
            group_field=population.group_field if population.group_field in columns else None,
            repeats=None if population.repeats is None else np.asarray(population.repeats),
            slices=slices,
        )

    def ids_where(self, marked: Array) -> str:
        return listing((self.population.ids[index] for index in np.flatnonzero(marked)), 3)

    def _column(self, field: str) -> Column:
        """Cells that `prepare` takes for one group, such as 4 and "4.0", are one value here too."""
        column = Column.of(as_text(row.get(field)) for row in self.population.rows)
        first: dict[str, str] = {}
        merged = Column.of(map(first.setdefault, spell_column(column.values), column.values))
        return Column(np.append(merged.codes, np.int32(-1))[column.codes], merged.values)

    def _weights(self) -> Array | None:
        cells = [row.get(WEIGHT_FIELD) for row in self.population.rows]
        if all(cell in (None, "") for cell in cells):
            return None
        weights = self._numbers(cells, WEIGHT_FIELD)
        if weights.min() < 0 or not weights.any():
            raise refuse(f"{WEIGHT_FIELD} must not be negative, nor zero on every row")
        return weights

    def _numbers(self, cells: Sequence[Any], what: str) -> Array:
        numbers = np.array([_number_or_none(cell) for cell in cells], dtype=np.float64)
        if ids := self.ids_where(np.isnan(numbers)):
            raise refuse(f"the {what} is missing or no number in these {self.population.name} rows: {ids}")
        return numbers


def _number_or_none(cell: Any) -> float | None:
    try:
        return as_number(cell)
    except ValueError:
        return None
