"""The KS tests, the verdict and the plots of one direction."""

from pathlib import Path
from typing import Any

import pandas as pd

from probot_lib.diagnostics.regions import find_regions
from probot_lib.report import Report


def report(
    folder: Path,
    parts: list[Path],
    history: Path,
    rows: Path,
    x: list[str],
    group: str | None,
    **options: Any,
) -> None:
    """The last of `parts` holds the PIT before any repair. `options` are those of `find_regions`."""
    scores, sample, pits, tarps, before = map(pd.read_parquet, parts)
    table = pd.read_parquet(rows)
    labels = table[group] if group and group not in pits else None  # a truth must not choose the regions
    regions, before = find_regions(pits, table[x], labels, **options), None if before.equals(pits) else before
    page = Report(scores, sample, pits, tarps, pd.read_csv(history), table[x], regions, before).save(folder)
    page.unlink()  # one page has all
