"""Which population each row goes to. It depends on the row's own key alone, so new rows move no others."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from maatml.data.contents import Contents
from maatml.plan.dataset import FAMILY, Dataset

POPULATIONS = ("train", "val", "test", "blind")
TRAIN, VAL, TEST, BLIND = range(4)
HOME = {"val_samples": VAL, "benchmark_samples": TEST, "blind_samples": BLIND}

Places = NDArray[np.int8]

_KEYS_REMEMBERED = 200_000


def draw(key: str, seed: int | None = None) -> float:
    """Where in [0, 1) a key such as `camera:G0` falls."""
    salt = "" if seed is None else str(seed)
    return int.from_bytes(sha256(f"{key!r}\0{salt}".encode()).digest()[:6]) / 2**48


class Dealer:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._field = dataset.dealing_level() or FAMILY
        self._dealt: dict[str, int] = {}
        self._cuts = list(accumulate(dataset.split_ratios))[:2]

    def deal(self, contents: Contents) -> Places:
        """By group, or by id for rows that have none."""
        groups = contents.keys(self._field)
        if not all(groups):
            ids = contents.keys(self._dataset.id_field)
            fields = (self._field, self._dataset.id_field)
            pairs = zip(groups, ids, strict=True)
            return self._places([f"{fields[not group]}:{group or name}" for group, name in pairs])
        if len(self._dealt) > _KEYS_REMEMBERED:
            self._dealt.clear()
        new = list(set(groups).difference(self._dealt))
        places = self._places([f"{self._field}:{group}" for group in new])
        self._dealt.update(zip(new, places.tolist(), strict=True))
        return np.fromiter(map(self._dealt.__getitem__, groups), np.int8, len(groups))

    def deal_ids(self, ids: Sequence[str]) -> Places:
        return self._places([f"{self._dataset.id_field}:{name}" for name in ids])

    def _places(self, keys: Sequence[str]) -> Places:
        draws = [draw(key, self._dataset.seed) for key in keys]
        places = np.searchsorted(self._cuts, draws, side="right")
        # Ratios may add up to a hair under 1, which must not deal a row to a population with no share.
        last = max(place for place, ratio in enumerate(self._dataset.split_ratios) if ratio)
        return places.clip(max=last).astype(np.int8)
