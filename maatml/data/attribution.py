"""The attribution table: where each source of rows comes from, and who cleared its use."""

import re
from collections.abc import Mapping, Sequence
from datetime import date

from maatml.data.fingerprints import key
from maatml.data.markdown_table import Entry, read_entries
from maatml.data.sources import Source
from maatml.errors import Problem, Refusal, listing, suggest
from maatml.records.corpus import Attribution, CorpusLock, SignOff

_SIGN_OFF = re.compile(
    r"(?P<verdict>cleared|approved|accepted-risk)\s*[-:\u2010-\u2015]+\s*"
    r"(?P<name>.*?[^\W\d_].*?)[\s,;(\u2010-\u2015-]+(?P<date>\d{4}-\d\d-\d\d)\)?\.?",
    re.IGNORECASE,
)
_NO_NAME = re.compile(r"<.*>|todo|tbd|tbc|pending|name|unknown|n/a", re.IGNORECASE)
_COMMERCIAL = re.compile(r"(yes|y|true|allowed|permitted)\.?(\s*[(,;:\u2013\u2014-].*)?", re.IGNORECASE)
_FORM = "as in 'cleared: NAME 2026-01-31'"


def parse_sign_off(text: str) -> SignOff | None:
    found = _SIGN_OFF.fullmatch(text.strip()) if len(text) < 500 else None
    if not found or _NO_NAME.fullmatch(found["name"]):
        return None
    try:
        day = date.fromisoformat(found["date"])
    except ValueError:
        return None
    return SignOff(verdict=found["verdict"].lower(), name=found["name"], date=day.isoformat())


def attribute(table: Source, field: str, credits: Mapping[str, int]) -> list[Attribution]:
    """The table's entries for the sources that rows name. Refused unless each of them is signed off."""
    entries: dict[str, Entry] = {}
    problems, used = [], []
    for entry in read_entries(table, field):
        earlier = entries.setdefault(key(entry.source), entry)
        if earlier is not entry:
            message = f"'{entry.source}' also has the row on line {earlier.line}"
            problems.append(Problem(message, table.name, entry.line, "Keep one row for each source."))
    if missing := sorted(set(credits).difference(entries)):
        message = f"the table has no row for the {field} {listing(repr(name) for name in missing)}"
        problems.append(Problem(message, table.name, fix=f"Add one. {suggest(missing[0], entries)}"))
    for name in sorted(entries.keys() & credits.keys()):
        entry = entries[name]
        signed = parse_sign_off(entry.sign_off)
        if fault := _fault(entry, signed):
            problems.append(Problem(f"'{name}' {fault[0]}", table.name, entry.line, fault[1]))
        elif signed:
            used.append(
                Attribution(
                    source=name,
                    rows=credits[name],
                    licence=entry.licence,
                    commercial_use=entry.commercial_use,
                    sign_off=signed,
                    consent=entry.consent or None,
                    attribution=entry.attribution or None,
                )
            )
    if problems:
        raise Refusal(*problems)
    return used


def _fault(entry: Entry, signed: SignOff | None) -> tuple[str, str] | None:
    if not entry.licence:
        return "has no licence", "Name it, or write 'unknown'."
    if signed is None:
        fix = f"A sign-off is cleared, approved or accepted-risk, with a name and a date, {_FORM}."
        return f"is not signed off: its sign-off reads '{entry.sign_off}'", fix
    if not _COMMERCIAL.fullmatch(entry.commercial_use) and signed.verdict != "accepted-risk":
        fix = "Remove its rows, or accept the risk in its sign-off: 'accepted-risk: NAME 2026-01-31'."
        return f"is not cleared for commercial use, which reads '{entry.commercial_use}'", fix
    return None


def render_attribution(lock: CorpusLock) -> str | None:
    """The ATTRIBUTION.md of an export."""
    if not lock.attribution:
        return None
    header = ["source", "rows", "licence", "commercial-use", "consent", "attribution", "sign-off"]
    rows = [
        [
            *(entry.source, str(entry.rows), entry.licence, entry.commercial_use),
            *(entry.consent or "", entry.attribution or "", str(entry.sign_off)),
        ]
        for entry in lock.attribution
    ]
    lines = ["# Attribution", "", "The sources of this model's data, as its authors declared them.", ""]
    lines += map(_table_row, [header, ["---"] * len(header), *rows])
    return "\n".join(lines) + "\n"


def _table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(re.sub(r"[\\|<>\[\]`*&]", r"\\\g<0>", cell) for cell in cells) + " |"
