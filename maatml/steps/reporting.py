"""`report`: a folder's history as one document, from its records alone."""

from pathlib import Path
from typing import Literal

from maatml.errors import refuse, suggest
from maatml.records.dossier import Dossier
from maatml.records.files import write_atomically
from maatml.records.results import Written
from maatml.render.dossier import dossier_title, dossier_view
from maatml.render.markdown import as_markdown
from maatml.render.spreadsheet import as_csv
from maatml.steps.history import recorded_output


def report(
    folder: Path | str, *, format: Literal["md", "csv", "html"] = "md", out: Path | str | None = None
) -> Written:
    """Write `output/REPORT.<format>`. The same records always give the same bytes."""
    if format not in (formats := ("md", "csv", "html")):
        raise refuse(f"there is no format '{format}'", fix=suggest(format, formats))
    output = recorded_output(folder)
    dossier = Dossier.read(output)
    if format == "html":
        from maatml.render.page import as_page

        text = as_page(dossier_title(dossier), dossier_view(dossier))
    elif format == "csv":
        text = as_csv(dossier)
    else:
        text = as_markdown(dossier_view(dossier), dossier_title(dossier))
    path = Path(out) if out else output.root / f"REPORT.{format}"
    write_atomically(path, text.encode())
    return Written(path=str(path), runs=len(dossier.files), reports=len(dossier.reports))
