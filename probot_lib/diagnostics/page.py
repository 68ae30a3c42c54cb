"""The report as one HTML file that needs no other file, no script and no network."""

import base64
import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

FINDINGS = "findings.json"


def write_page(
    path: str | Path,
    folders: Mapping[str, str | Path],
    *,
    title: str = "Calibration report",
    facts: Mapping[str, Any] | None = None,
    observed: Path | None = None,
) -> Path:
    """Join saved reports into one page, and return its path.

    Args:
        path: The file to write.
        folders: For each model's name, such as "forward", the folder that its `Report.save` wrote.
        title: The page's heading.
        facts: Further sections by heading. Each is a sentence, a list of sentences, a mapping, or a list of
            mappings (the rows of a table). Empty ones are skipped.
        observed: The folder of a study's `observed` stage.
    """
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(source).render(
        title=title,
        observed=observed and _read_findings(observed),
        reports={name: _read_findings(Path(folder)) for name, folder in folders.items()},
        facts={heading: fact for heading, fact in (facts or {}).items() if fact},
    )
    (path := Path(path).expanduser()).write_text(page, encoding="utf-8")
    return path


def _read_findings(folder: Path) -> dict[str, Any]:
    findings = json.loads((folder / FINDINGS).read_text(encoding="utf-8"))
    for name, plot in findings["plots"].items():
        plot["png"] = base64.b64encode((folder / f"{name}.png").read_bytes()).decode()
    return findings
