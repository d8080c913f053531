"""Numbers as spreadsheets spell them: `0,5`, `1.234,5`, `1 234` and `1,234.5`. A whole column decides."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from maatml.cells import MISSING_NUMBERS
from maatml.data.batch import Batch
from maatml.errors import refuse

_MARKS = frozenset(",.")
_GAPS = " \u00a0\u202f'\u2019"
_MINUS = "\u2212"
_MISSING = "|".join(map(re.escape, sorted(MISSING_NUMBERS, reverse=True)))
_NUMBERS = {
    mark: re.compile(
        rf"(?: *+(?:[+{_MINUS}-]?(?:[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+|\d*+)"
        rf"(?:[{mark}]\d++)?(?:(?<=\d)e[+-]?\d++)?|{_MISSING}) *+\0)*+",
        re.ASCII | re.IGNORECASE,
    ).fullmatch
    for mark, other in (",.", ".,")
}
_DRESSING = re.compile(rf"\d[,{_GAPS}]\d|{_MINUS}\d").search
_TO_PLAIN = {
    ",": str.maketrans("," + _MINUS, ".-", "." + _GAPS),
    ".": str.maketrans(_MINUS, "-", "," + _GAPS),
}


def _joined(cells: Sequence[str | None]) -> str:
    return "\0".join([*filter(None, cells), ""])


def _marks(column: str, among: Iterable[str] = _MARKS) -> set[str]:
    """The decimal marks under which every cell is a number."""
    return {mark for mark in among if _NUMBERS[mark](column)}


def _is_dressed(column: str) -> bool:
    return any(character in column for character in f",{_GAPS}{_MINUS}") and bool(_DRESSING(column))


class DecimalCommas:
    """Rewrites a file's columns of such numbers as plain numerals."""

    def __init__(self, read: Callable[[], Iterable[Batch]], separator: str, named: Sequence[str]) -> None:
        self._read, self._separator, self._named = read, separator, named
        self._decided: dict[str, str] | None = None

    def normalise(self, batch: Batch) -> None:
        if self._decided is None and any(map(self._needs_survey, batch.columns.values())):
            self._decided = self._survey()
        for name, mark in (self._decided or {}).items():
            plain = _TO_PLAIN[mark]
            batch.columns[name] = [cell and cell.translate(plain) for cell in batch.columns[name]]

    def _needs_survey(self, cells: Sequence[str | None]) -> bool:
        if not _marks(_joined(cells[:8])):
            return False
        column = _joined(cells)
        if _is_dressed(column):
            return bool(_marks(column))
        return self._separator != "," and "." in column and bool(_marks(column, ","))

    def _survey(self) -> dict[str, str]:
        """Each such column's decimal mark. One late cell can settle it, so the whole file is read."""
        possible: dict[str, set[str]] = defaultdict(lambda: set(_MARKS))
        dressed, marked = set(), {}
        for batch in self._read():
            for name in (name for name in batch.columns if possible[name]):
                column = _joined(batch.columns[name])
                possible[name] = _marks(column, possible[name])
                if _is_dressed(column):
                    dressed.add(name)
                if name not in marked and (mark := re.search("[,.]", column)):
                    row = next(row for row, cell in enumerate(batch.columns[name]) if mark[0] in (cell or ""))
                    marked[name] = mark[0], batch.lines[row]

        settled = {mark for marks in possible.values() if len(marks) == 1 for mark in marks}
        # Without this evidence, `192.168.100.200` is no number.
        has_commas = any(possible[name] == {","} for name in dressed) or self._separator == ";"
        decided = {}
        for name, marks in possible.items():
            if len(marks) == 2:
                marks = self._usual(marked[name][0], settled) if name in marked else {"."}
            if len(marks) == 2 and name in self._named:
                message = f"the '{marked[name][0]}' in column '{name}' could mark decimals or thousands"
                fix = "Save the file with commas between cells, decimal points and no thousands separator."
                raise refuse(message, file=batch.file, line=marked[name][1], fix=fix)
            if len(marks) == 1 and (name in dressed or (marks == {","} and has_commas)):
                [decided[name]] = marks
        return decided

    def _usual(self, mark: str, settled: set[str]) -> set[str]:
        """For a column of nothing but the likes of `1,234`, the other columns decide, or the separator."""
        if settled:
            return {"."} if mark == "." and self._separator == "," and "." in settled else settled
        return {mark} if (mark == ",") == (self._separator == ";") else set(_MARKS)
