"""The files that a command is asked to write its answer to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from maatml.errors import refuse
from maatml.progress import log
from maatml.records.reports import Report

Location = Path | str


@contextmanager
def answering(outputs: Iterable[Location | None], inputs: Iterable[Location | None]) -> Iterator[None]:
    """No answer replaces an input, and an earlier answer never stands in for one that could not be given."""
    files = [Path(output) for output in outputs if output]
    taken = [Path(source).resolve() for source in inputs if source]
    for file in files:
        if file.resolve() in taken or file.is_dir():
            cause = "is a folder" if file.is_dir() else "is already in use by this command"
            raise refuse(f"the answer cannot go here: it {cause}", file=file, fix="Name another file.")
        taken.append(file.resolve())
    try:
        yield
    except BaseException:
        for file in filter(Path.is_file, files):
            log.warning("the earlier %s is now %s", file, file.replace(file.with_name(f"{file.name}.stale")))
        raise


def read_intact(file: Path) -> Report:
    report = Report.read(file)
    if report.edited:
        raise refuse("the Report was changed after it was written", file=file, fix="Evaluate again.")
    return report
