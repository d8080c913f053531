"""What a cell of a row means, whichever file format it came from."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import normalize

Row = Mapping[str, Any]

MISSING_NUMBERS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"})
_BOOLEANS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_text(cell: object) -> str | None:
    """The cell as an id, group, slice or label, so that 4, 4.0, "4" and "4 " agree. None if empty."""
    if isinstance(cell, str):
        text = normalize("NFC", cell.strip())
        return _BOOLEANS.get(text, text) or None
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return compact_json(cell)


def as_texts(cells: Sequence[Any]) -> Sequence[str | None]:
    """`as_text` of a whole column, quickly where it is plain text or whole numbers."""
    kinds = set(map(type, cells))
    if kinds == {int}:
        return list(map(str, cells))
    if kinds == {str} and all(texts := trimmed(cells)) and _BOOLEANS.keys().isdisjoint(texts):
        return texts
    return list(map(as_text, cells))


def trimmed(texts: Sequence[str]) -> list[str]:
    """Without padding, and with each accented letter in one form: macOS and Windows write them apart."""
    stripped = list(map(str.strip, texts))
    return stripped if "".join(stripped).isascii() else [normalize("NFC", text) for text in stripped]


def as_number(cell: object) -> float | None:
    """The cell as a finite number, or None if it is missing. Anything else is a ValueError."""
    if cell is None or (isinstance(cell, str) and cell.strip().casefold() in MISSING_NUMBERS):
        return None
    try:
        number = float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        # The built-in message would quote the cell, and row contents stay out of errors.
        raise ValueError("not a number") from None
    if math.isinf(number):
        raise ValueError("not a finite number")
    return None if math.isnan(number) else number
