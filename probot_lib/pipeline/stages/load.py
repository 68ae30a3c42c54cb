"""Read the user's table, and settle which rows and columns are used."""

import json
from pathlib import Path

import pandas as pd

from probot_lib.columns.matching import checked_weights
from probot_lib.columns.selection import default_inputs
from probot_lib.errors import ProBotError
from probot_lib.tables.read import TableReader, read_table
from probot_lib.tables.sources import tidy_name


def load(
    folder: Path,
    table: Path,
    suffixes: str,
    inputs: list[str] | None,
    targets: list[str],
    group: str | None,
    weights: str | None,
    categories: list[str],
    include: list[str],
) -> None:
    """Write `rows.parquet` and `about.json`. `suffixes` decide how the file is read, so they are keyed."""
    roles = {
        name: role for name, role in [(group, "names the groups"), (weights, "holds the weights")] if name
    }
    named = [*targets, *roles, *(inputs or ())]
    others = [name for name in TableReader(table).names if name not in map(tidy_name, named)]
    labels = [*categories, *filter(None, [group])]
    rows = read_table(table, named if inputs else named + others, categories=labels)
    if inputs:
        left_out = dict.fromkeys(others, "not among the inputs")
    else:
        left_out = {k: why for k, why in default_inputs(rows, targets, roles)[1].items() if k not in include}
        inputs = [name for name in others if name not in left_out]
    if not inputs:
        reasons = "".join(f" {name!r}: {why}." for name, why in list(left_out.items())[:10])
        raise ProBotError(f"{table} has no column that can be an input.{reasons} Name the inputs yourself.")
    left_out |= {name: role for name, role in roles.items() if name not in inputs + targets}
    kept, dropped = _usable_rows(rows[list(dict.fromkeys([*inputs, *targets, *roles]))], targets, weights)
    kept.to_parquet(folder / "rows.parquet", index=False)
    about = {"inputs": inputs, "rows": len(rows), "rows_left_out": dropped, "columns_left_out": left_out}
    (folder / "about.json").write_text(json.dumps(about))


def _usable_rows(
    rows: pd.DataFrame, targets: list[str], weights: str | None
) -> tuple[pd.DataFrame, dict[str, int]]:
    has_target = rows[targets].notna().any(axis=1)
    dropped, rows = {"No target has a value": int((~has_target).sum())}, rows[has_target]
    if weights:
        values = checked_weights(pd.to_numeric(rows[weights], errors="coerce").astype(float), len(rows))
        dropped["Weight 0"], rows = int((values == 0).sum()), rows[values > 0]
    if rows.empty:
        raise ProBotError(
            f"No row has a value in {', '.join(targets)}{' and a weight above 0' if weights else ''}."
        )
    return rows, {why: count for why, count in dropped.items() if count}
