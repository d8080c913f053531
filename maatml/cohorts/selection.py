"""Drawing a cohort, so that every run has a known chance of selection and weighted estimates are unbiased."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

from maatml.cohorts.sizing import Quota, cell_sizes, planned_size
from maatml.cohorts.strata import Census, Tags, alike, counts_of, take_census
from maatml.data.dealing import draw
from maatml.plan.cohort import CohortSettings, stratum_key
from maatml.records.cohorts import Cell, Cohort, CohortSplit, Execution, Member

_UNSORTED = ("", "")
"""The cell of the runs that are in no stratum, as when only tags are an axis."""

_LEAST_HELD_OUT_FIRST: tuple[CohortSplit, ...] = ("train", "dev", "holdout")
_FACTS = [field.name for field in fields(Execution) if field.name != "split"]


@dataclass(frozen=True)
class Draw:
    members: list[Member]
    cells: tuple[Cell, ...]
    census: Census
    tags: Tags
    worth: float


def ticket(name: str, seed: int) -> str:
    """A run's place in the seeded order."""
    return hashlib.blake2b(f"{seed}\0{name}".encode(), digest_size=8).hexdigest()


def tickets_of(cohort: Cohort | None) -> set[str]:
    """Of every run that the cohort has seen, selected or not."""
    return {it for cell in (cohort.cells if cohort else ()) for it in cell.tickets.split()}


def select(
    window: Mapping[str, Execution], settings: CohortSettings, tags: Tags, earlier: Cohort | None
) -> Draw:
    batch = earlier.split_contract.version + 1 if earlier else 1
    frozen = {member.id: member for member in earlier.selection} if earlier else {}
    at_hand: dict[str, Execution] = {**window, **frozen}
    tickets = {name: ticket(name, settings.seed) for name in at_hand}
    seen = tickets_of(earlier)
    arrivals = [run for run in window.values() if tickets[run.id] not in seen]
    tags = {
        name: it
        for name, it in tags.items()
        if it and (name in at_hand or ticket(name, settings.seed) in seen)
    }
    census = take_census(settings, earlier.strata if earlier else (), arrivals, at_hand.values(), tags)

    cells = [*(earlier.cells if earlier else ()), *_new_cells(arrivals, census, tags, tickets, batch)]
    in_window = {tickets[name] for name in window}
    per_task = Counter(run.task for run in at_hand.values())
    sizes, worth = cell_sizes(
        _quotas(cells, census, in_window),
        planned_size(settings.tolerance, earlier),
        runs_per_task=sum(runs**2 for runs in per_task.values()) / max(len(at_hand), 1),
    )
    cells = [cell.model_copy(update={"drawn": size}) for cell, size in zip(cells, sizes, strict=True)]

    names = {its: name for name, its in tickets.items()}
    weights = dict.fromkeys(frozen, 0.0)
    for cell in cells:
        pool = cell.tickets.split()
        weights |= {names[it]: len(pool) / cell.drawn for it in pool[: cell.drawn]}
    weights |= dict.fromkeys(_top_up(at_hand, weights.keys(), census, tags, tickets), 0.0)

    splits = _settled_splits(window.values(), frozen.values())
    members = [
        Member(
            **{fact: getattr(run, fact) for fact in _FACTS},
            split=splits.get(run.task) or _dealt(run.task, settings),
            tags=tags.get(run.id, ()),
            batch=frozen[run.id].batch if run.id in frozen else batch,
            weight=weights[run.id],
        )
        for run in map(at_hand.__getitem__, sorted(weights))
    ]
    return Draw(members, tuple(cells), census, dict(sorted(tags.items())), worth)


def _new_cells(
    arrivals: Iterable[Execution], census: Census, tags: Tags, tickets: Mapping[str, str], batch: int
) -> list[Cell]:
    """A run's cell is its rarest stratum, or a saturated one, and it never changes."""
    saturated = census.saturated()
    ranks = {key: (key not in saturated, count, key) for key, count in census.available.items()}
    pools: dict[tuple[str, str], list[str]] = {}
    for keys, runs in alike(arrivals, tags):
        rarest = min(filter(ranks.__contains__, keys), key=ranks.__getitem__, default=_UNSORTED)
        pools.setdefault(rarest, []).extend(tickets[run.id] for run in runs)
    return [
        Cell(batch=batch, stratum="=".join(key), drawn=0, tickets=" ".join(sorted(pool)))
        for key, pool in sorted(pools.items())
    ]


def _quotas(cells: Iterable[Cell], census: Census, in_window: set[str]) -> list[Quota]:
    saturated, target = census.saturated(), census.settings.target
    quotas = []
    for cell in cells:
        key, pool = stratum_key(cell.stratum), cell.tickets.split()
        available = census.available.get(key)
        least_share = 1.0 if key in saturated else target / available if available else 0.0
        # Were a cell to grow whenever its next runs happened to be at hand, those that left would lose out.
        quotas.append(Quota(len(pool), least_share, cell.drawn, can_grow=in_window.issuperset(pool)))
    return quotas


def _top_up(
    at_hand: Mapping[str, Execution],
    chosen: Iterable[str],
    census: Census,
    tags: Tags,
    tickets: Mapping[str, str],
) -> list[str]:
    """The runs that bring each stratum to its target where chance left it short, or saturate it."""
    taken = set(chosen)
    counts = counts_of(map(at_hand.__getitem__, taken), tags)
    goals = dict.fromkeys(census.available, census.settings.target) | dict.fromkeys(
        census.saturated(), len(at_hand)
    )
    short = {key for key, goal in goals.items() if counts[key] < min(goal, census.captured.get(key, 0))}
    if not short:
        return []
    spare = alike((run for run in at_hand.values() if run.id not in taken), tags)
    queue = [
        (tickets[run.id], run.id, keys) for keys, runs in spare if not short.isdisjoint(keys) for run in runs
    ]
    added = []
    for _, name, keys in sorted(queue):
        if any(counts[key] < goals.get(key, 0) for key in keys):
            counts.update(keys)
            added.append(name)
    return added


def _settled_splits(window: Iterable[Execution], frozen: Iterable[Member]) -> dict[str, CohortSplit | None]:
    """A frozen task keeps its split. Else its source may name one, and a task in use is never held out."""
    named = {(_LEAST_HELD_OUT_FIRST.index(run.split), run.task, run.split) for run in window if run.split}
    splits: dict[str, CohortSplit | None] = {task: split for _, task, split in sorted(named, reverse=True)}
    return splits | {member.task: member.split for member in frozen}


def _dealt(task: str, settings: CohortSettings) -> CohortSplit:
    return "holdout" if draw(f"task:{task}", settings.seed) < settings.holdout else "dev"
