"""The views of a prepared corpus, and of an audit."""

from maatml.records.audits import Audit
from maatml.records.corpus import CorpusLock, PopulationLock
from maatml.render.blocks import ABSENT, Table, Text, Tone, View, counted

_TONES: dict[str, Tone] = {"pass": "pass", "warn": "investigate", "fail": "fail"}


def corpus_view(lock: CorpusLock) -> View:
    populations = lock.populations.items()
    rows = [(name, f"{it.rows:,}", _groups(it), _repeats(it)) for name, it in populations]
    yield Table(("population", "rows", "groups", "repeated inputs"), rows)
    for entry in lock.accepted_risk:
        yield Text(
            f"{entry.source} ({counted(entry.rows, 'row')}) is used at {entry.sign_off}", "investigate"
        )
    yield Text(f"Benchmark version {lock.benchmark_version}", "quiet")


def _groups(population: PopulationLock) -> str:
    return f"{population.groups:,} by {population.group_field}" if population.groups else ABSENT


def _repeats(population: PopulationLock) -> str:
    repeats = population.repeats
    counts = {
        "dropped, as they are held out": repeats.dropped,
        "kept, though also held out": repeats.shared,
        "within it": repeats.within,
    }
    return "; ".join(f"{count:,} {meaning}" for meaning, count in counts.items() if count) or ABSENT


def audit_view(audit: Audit) -> View:
    rows = [(check.name, Text(check.status, _TONES[check.status]), check.detail) for check in audit.checks]
    yield Table(("check", "result", "detail"), rows)
    failed = [check for check in audit.checks if check.status == "fail"]
    yield Text(f"{counted(len(failed), 'finding')}.", "fail") if failed else Text("No findings.", "pass")
    yield from map(Text, dict.fromkeys(check.fix for check in failed or audit.checks if check.fix))
