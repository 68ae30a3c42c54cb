"""The KS tests, the verdict and the plots of one direction."""

from pathlib import Path

import pandas as pd

from probot_lib.diagnostics.report import Report


def report(folder: Path, parts: list[Path], history: Path, rows: Path, x: list[str]) -> None:
    scores, sample, pits, tarps = map(pd.read_parquet, parts)
    inputs = pd.read_parquet(rows)[x]
    Report(scores, sample, pits, tarps, pd.read_csv(history), inputs).save(
        folder
    ).unlink()  # one page has all
