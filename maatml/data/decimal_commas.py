"""Numbers as spreadsheets spell them: `0,5`, `1.234,5` and `1,234.5`. A whole column decides."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from maatml.cells import MISSING_NUMBERS
from maatml.data.batch import Batch
from maatml.errors import refuse

_GAPS = " \u00a0\u202f'"
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+)(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?", re.ASCII
    ).fullmatch
    for mark, other in (",.", ".,")
}
_TO_PLAIN = {",": str.maketrans(",", ".", "." + _GAPS), ".": str.maketrans("", "", "," + _GAPS)}


def _marks(cells: Iterable[str | None]) -> set[str]:
    """The decimal marks under which every cell is a number."""
    filled = (cell.strip() for cell in cells if cell)
    marks = {",", "."}
    for cell in filled:
        if cell.casefold() not in MISSING_NUMBERS:
            marks = {mark for mark in marks if _SPELLINGS[mark](cell)}
            if not marks:
                break
    return marks


def _has_comma(cells: Sequence[str | None]) -> bool:
    return "," in "".join(filter(None, cells))


class DecimalCommas:
    """Rewrites a file's columns of numbers with commas in them as plain numerals."""

    def __init__(self, read: Callable[[], Iterable[Batch]], separator: str, named: Sequence[str]) -> None:
        self._read, self._separator, self._named = read, separator, named
        self._decided: dict[str, str] | None = None

    def normalise(self, batch: Batch) -> None:
        if self._decided is None:
            if not any(_has_comma(cells) and _marks(cells) for cells in batch.columns.values()):
                return
            self._decided = self._survey()
        for name, mark in self._decided.items():
            plain = _TO_PLAIN[mark]
            batch.columns[name] = [cell and cell.translate(plain) for cell in batch.columns[name]]

    def _survey(self) -> dict[str, str]:
        """Each such column's decimal mark. One late cell can settle it, so the whole file is read."""
        possible: dict[str, set[str]] = defaultdict(lambda: {",", "."})
        first: dict[str, tuple[Batch, int]] = {}
        for batch in self._read():
            for name, cells in batch.columns.items():
                if possible[name]:
                    possible[name] &= _marks(set(cells))
                if possible[name] and name not in first and _has_comma(cells):
                    first[name] = batch, next(row for row, cell in enumerate(cells) if cell and "," in cell)
        settled = {mark for marks in possible.values() if len(marks) == 1 for mark in marks}
        usual = settled or ({","} if self._separator == ";" else set())
        decided = {}
        for name, (batch, row) in first.items():
            marks = possible[name] if len(possible[name]) < 2 else usual
            if len(marks) == 1:
                [decided[name]] = marks
            elif possible[name] and name in self._named:
                message = f"the commas in column '{name}' could mark decimals or thousands"
                fix = "Save the numbers with a decimal point and no thousands separator."
                raise refuse(message, file=batch.file, line=batch.lines[row], fix=fix)
        return decided
