"""The strata that a run belongs to, and how many runs each has had."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from maatml.plan.cohort import CohortSettings, StratumKey
from maatml.records.cohorts import Execution, Member, Stratum

Tags = Mapping[str, tuple[str, ...]]
Run = TypeVar("Run", bound=Execution)

SHORT_TURNS = 5


def behaviours(run: Execution) -> Iterator[StratumKey]:
    """The run's value on every axis but `tag`."""
    yield "outcome", run.outcome
    yield "mode", run.mode
    yield "recovery", run.recovery
    yield "turns", "single" if run.turns <= 1 else "short" if run.turns <= SHORT_TURNS else "long"
    for tool in run.tools:
        yield "tool", tool
    if run.confidence:
        yield "confidence", run.confidence


def alike(runs: Iterable[Run], tags: Tags) -> Iterator[tuple[list[StratumKey], list[Run]]]:
    """Runs in the same strata, with those strata. A large window has few such kinds."""
    kinds: dict[object, list[Run]] = {}
    for run in runs:
        turns = min(run.turns, SHORT_TURNS + 1)
        kind = run.outcome, run.mode, run.recovery, turns, run.tools, run.confidence, tags.get(run.id)
        kinds.setdefault(kind, []).append(run)
    for same in kinds.values():
        yield [*behaviours(same[0]), *(("tag", tag) for tag in tags.get(same[0].id, ()))], same


def counts_of(runs: Iterable[Execution], tags: Tags) -> Counter[StratumKey]:
    counts: Counter[StratumKey] = Counter()
    for keys, same in alike(runs, tags):
        counts.update(dict.fromkeys(keys, len(same)))
    return counts


@dataclass(frozen=True)
class Census:
    """The strata of the chosen axes, and any that the user named, over every increment so far."""

    settings: CohortSettings
    available: Mapping[StratumKey, int]
    captured: Mapping[StratumKey, int]
    once_rare: frozenset[StratumKey]

    def is_rare(self, key: StratumKey) -> bool:
        return 0 < self.available[key] <= self.settings.rare_threshold

    def saturated(self) -> set[StratumKey]:
        return self.settings.consequential | set(filter(self.is_rare, self.available))

    def strata(self, selection: Sequence[Member], tags: Tags) -> tuple[Stratum, ...]:
        splits = {
            split: counts_of((it for it in selection if it.split == split), tags)
            for split in sorted({it.split for it in selection if it.split})
        }
        return tuple(
            self._stratum(key, {split: counts[key] for split, counts in splits.items()})
            for key in sorted(self.available)
        )

    def _stratum(self, key: StratumKey, splits: dict[str, int]) -> Stratum:
        selected, target = sum(splits.values()), self.settings.target
        rules = {
            "high-consequence": key in self.settings.consequential,
            "rare": self.is_rare(key),
            "declared": key in self.settings.named,
            "once-rare": key in self.once_rare,
            "target": True,
        }
        return Stratum(
            axis=key[0],
            value=key[1],
            available=self.available[key],
            captured=self.captured.get(key, 0),
            target=target,
            selected=selected,
            splits=splits,
            rule=next(rule for rule, applies in rules.items() if applies),
            status="filled" if selected >= target else "underfilled" if selected else "uncovered",
            ever_rare=self.is_rare(key) or key in self.once_rare,
        )


def take_census(
    settings: CohortSettings,
    earlier: Sequence[Stratum],
    arrivals: Iterable[Execution],
    at_hand: Iterable[Execution],
    tags: Tags,
) -> Census:
    """`at_hand` is this window and the frozen runs. `tags` covers the runs of every increment."""
    ever = Counter({(it.axis, it.value): it.available for it in earlier if it.axis != "tag"})
    ever += counts_of(arrivals, {}) + Counter(("tag", tag) for given in tags.values() for tag in given)
    captured = counts_of(at_hand, tags)
    # A stratum that is named only now was not counted before, unless its axis was.
    ever |= captured
    keys = {key for key in ever if key[0] in settings.axes} | settings.named
    once_rare = frozenset((it.axis, it.value) for it in earlier if it.ever_rare)
    return Census(settings, {key: ever[key] for key in keys}, captured, once_rare)
