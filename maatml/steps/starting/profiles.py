"""What one column of a user's table looks like, by its name and its cells."""

import re
from collections import Counter

import numpy as np

from maatml.cells import as_number, as_text

MIN_GROUPS = 10
STRAY_SHARE = 0.05

_ID = re.compile(r"(^|\W|_)(id|uuid|guid|key|index|idx|no|number|row)$|^unnamed|^column\d+$|#$")
_ENTITY = re.compile(
    r"(^|\W|_)(subject|patient|participant|user|customer|account|speaker|author|session|device|camera|clip"
    r"|family|group|conversation|thread|household)(\W|_)*(id|no|number|key|name)?$"
)
_DRESSED = re.compile(r"[-(]?[$\u20ac\u00a3\u00a5] ?-?\d[\d,.]*\)?|-?\d[\d,. ]*[$\u20ac\u00a3\u00a5%]")
_DATE = re.compile(r"\d{1,4}[-/. ](\d{1,2}|[^\W\d]{3,9})[-/. ]\d{1,4}\b.*")

# Some scripts put no spaces between words, so length in letters beyond Latin counts too.
_WORDY = re.compile(r"[^\W\d]{2}.*\s.*[^\W\d]{3}|[\u0e00-\ud7ff]{4}")


class Profile:
    def __init__(self, name: str, cells: list[object]) -> None:
        self.name = name
        self.words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold().strip()
        self.texts = [as_text(cell) for cell in cells]
        self.counts = Counter(text for text in self.texts if text is not None)
        self.is_nested = any(isinstance(cell, dict | list) for cell in cells)
        numbers, strays = {}, set()
        for text in self.counts:
            try:
                numbers[text] = as_number(text)
            except ValueError:
                strays.add(text)
        self.strays = [row for row, text in enumerate(self.texts) if text in strays]
        """The rows that hold something other than a number."""
        is_numeric = len(self.strays) <= STRAY_SHARE * len(cells)
        by_row = [numbers.get(text or "") for text in self.texts] if is_numeric else []
        self.numbers = np.array(by_row, dtype=float)

    @property
    def is_numeric(self) -> bool:
        return bool(np.isfinite(self.numbers).any())

    @property
    def is_whole(self) -> bool:
        return not np.nansum(self.numbers % 1)

    @property
    def is_full(self) -> bool:
        return self.counts.total() == len(self.texts)

    @property
    def length(self) -> float:
        return sum(len(text) * count for text, count in self.counts.items()) / max(self.counts.total(), 1)

    @property
    def is_prose(self) -> bool:
        wordy = sum(bool(_WORDY.search(text)) for text in self.counts)
        is_varied = len(self.counts) > min(50, len(self.texts) / 4) or self.length > 30
        return not self.is_numeric and is_varied and wordy > len(self.counts) / 2

    @property
    def disguised(self) -> str | None:
        """What its cells are, if they are quantities that a model would take for mere labels."""
        for pattern, kind in ((_DRESSED, "amounts with a currency or percent sign"), (_DATE, "dates")):
            if sum(bool(pattern.fullmatch(text)) for text in self.counts) > 0.9 * len(self.counts):
                return kind
        return None

    @property
    def is_counter(self) -> bool:
        return self.is_numeric and len(self.numbers) > 2 and bool((np.diff(self.numbers) == 1).all())

    @property
    def is_called_an_id(self) -> bool:
        return bool(_ID.search(self.words))

    @property
    def names_rows(self) -> bool:
        is_unique = len(self.counts) > 0.9 * self.counts.total()
        return self.is_counter or (is_unique and self.is_whole and self.is_called_an_id)

    @property
    def could_be_the_request(self) -> bool:
        return self.is_prose and not self.is_nested and not _ENTITY.search(self.words)

    @property
    def is_entity(self) -> bool:
        """Whether it says whose rows these are, as a patient's or a camera's id does."""
        is_named_so = _ENTITY.search(self.words) or re.search(r"(\W|_)id$", self.words)
        return bool(is_named_so) and self.is_full and MIN_GROUPS <= len(self.counts) < len(self.texts) * 0.9

    def correlation(self, other: "Profile") -> float:
        if not (self.is_numeric and other.is_numeric):
            return 0.0
        both = np.stack([self.numbers, other.numbers])
        both = both[:, np.isfinite(both).all(axis=0)]
        return abs(float(np.corrcoef(both)[0, 1])) if both.size and np.ptp(both, axis=1).all() else 0.0
