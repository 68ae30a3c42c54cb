"""Read the observed data, so that a mistake in it shows before the training does any work."""

from pathlib import Path

import numpy as np
import pandas as pd

from probot_lib.columns.matching import as_matrix, match
from probot_lib.errors import ProBotError, suggest
from probot_lib.pipeline.observed import Values
from probot_lib.tables.read import read_table

MAX_OBSERVATIONS = 10_000


def load_observed(folder: Path, source: Path | Values, suffixes: str, outputs: list[str]) -> None:
    """Write `observed.parquet`. `suffixes` decide how a file is read, so they are keyed."""
    try:
        table = read_table(source, outputs) if isinstance(source, Path) else _inline(source, outputs)
        values = as_matrix(match(table, outputs))
    except ProBotError as error:
        raise ProBotError(f"In the observed data: {error}") from None
    if len(values) > MAX_OBSERVATIONS:
        raise ProBotError(
            f"{len(values):,} observations are past a study's limit of {MAX_OBSERVATIONS:,}. "
            "Use `probot predict`, or `pair.posterior` in Python."
        )
    finite = np.where(np.isfinite(values), values, np.nan)
    pd.DataFrame(finite, columns=outputs).to_parquet(folder / "observed.parquet", index=False)


def _inline(values: Values, outputs: list[str]) -> Values:
    for name in values.keys() - outputs if isinstance(values, dict) else ():
        raise ProBotError(f"The simulator has no output {name!r}. {suggest(name, outputs)}")
    lengths = {np.size(item) for item in (values.values() if isinstance(values, dict) else values)}
    if len(lengths) > 1 or 0 in lengths:
        raise ProBotError("The lists must be of one length, and not empty. Write nan for a gap.")
    return values
