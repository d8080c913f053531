"""`cohort review`: a packet that leads from a cohort's numbers back to its traces."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from maatml.cohorts.assembly import estimates_of, stratum_means
from maatml.cohorts.marks import Marks, marked, matched, outcomes_of, read_marks
from maatml.errors import refuse
from maatml.measure.pairing import Pair
from maatml.records.cohort_results import Packet, Reviewed, Side
from maatml.records.cohorts import Cohort, Member, Place
from maatml.records.files import write_atomically
from maatml.records.measurements import Interval
from maatml.records.reports import Method
from maatml.steps.cohorts.files import CohortFiles, Paths, relative


def review_cohort(
    cohort: Path | str,
    out: Path | str | None = None,
    *,
    baseline: Path | str | None = None,
    candidate: Path | str | None = None,
    traces: Paths = (),
) -> Reviewed:
    """Write a page and its Markdown. The cohort's own scores stand for a side that is not given."""
    from maatml.render.markdown import as_markdown
    from maatml.render.packet import packet_view
    from maatml.render.page import as_page

    files = CohortFiles(Path(cohort))
    frozen = Cohort.read(files.cohort)
    page = Path(out or files.beside("review.html"))
    page = page / "review.html" if page.is_dir() or not page.suffix else page
    if page.suffix.lower() not in (".html", ".md"):
        raise refuse("a packet is a .html page, with a .md file beside it", file=page)
    places = {
        it.id: catalog.places[it.id] for catalog, found in files.located(frozen, traces) for it in found
    }

    own = _own_side(files, frozen, places)
    sides = [
        _side(name, frozen, read_marks(Path(file))) if file else replace(own, name=name)
        for name, file in (("baseline", baseline), ("candidate", candidate))
    ]
    is_scored = any(member.score is not None for member in own.members)
    is_paired = (baseline and candidate) or ((baseline or candidate) and is_scored)
    if not is_paired:
        sides = [sides[0] if baseline else sides[1] if candidate else own]
    kept = [file for file in (files.cohort, files.report) if file.exists()]
    packet = Packet(frozen, kept, places, dict(files.tags_now(frozen)), sides, _difference(sides))

    title = f"Review of {files.cohort.name}"
    view = list(packet_view(packet, lambda file: relative(file, page.parent)))
    write_atomically(page.with_suffix(".html"), as_page(title, view).encode())
    write_atomically(page.with_suffix(".md"), as_markdown(view, title).encode())
    return Reviewed(
        page=str(page.with_suffix(".html")),
        markdown=str(page.with_suffix(".md")),
        rows=len(frozen.selection),
        unlinked=len(frozen.selection) - len(places),
    )


def _own_side(files: CohortFiles, cohort: Cohort, traces: dict[str, Place]) -> Side:
    places = dict(traces) if cohort.scored_by == "traces" else {}
    for file in reversed(files.sources()[1]):
        marks = matched(cohort.selection, read_marks(file, skip_malformed=True))
        for member in cohort.selection:
            if (mark := marks.get(member.id)) and mark.score == member.score:
                places[member.id] = mark.place
    return _measured("score", list(cohort.selection), places)


def _side(name: str, cohort: Cohort, marks: Marks) -> Side:
    found = matched(cohort.selection, marks)
    members = [marked(member, found.get(member.id)) for member in cohort.selection]
    return _measured(name, members, {run: mark.place for run, mark in found.items()})


def _measured(name: str, members: list[Member], places: dict[str, Place]) -> Side:
    return Side(name, members, places, estimates_of(members), stratum_means(members))


def _difference(sides: Sequence[Side]) -> Interval | None:
    weighted = [outcomes_of([it for it in side.members if it.weight]) for side in sides]
    match weighted:
        case [baseline, candidate] if baseline and candidate:
            return Pair(candidate, baseline).interval("mean_score", Method())
    return None
