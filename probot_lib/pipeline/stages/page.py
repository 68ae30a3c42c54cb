"""The one HTML page of a run."""

from pathlib import Path
from typing import Any

from probot_lib.diagnostics.page import write_page


def page(folder: Path, title: str, facts: dict[str, Any], **reports: list[Path]) -> None:
    """`reports` lists, for each verdict and for any `observed` data, the files of its stage."""
    folders = {direction: files[0].parent for direction, files in reports.items()}
    observed = folders.pop("observed", None)
    write_page(folder / "report.html", folders, title=title, facts=facts, observed=observed)
