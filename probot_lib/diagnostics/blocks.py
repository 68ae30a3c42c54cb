"""The layout of the per-row tables that pass between diagnostic stages: columns named `quantity:target`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def join_blocks(names: Sequence[str], **blocks: np.ndarray) -> pd.DataFrame:
    """Lay (N, D) arrays side by side in one table."""
    columns = [f"{quantity}:{name}" for quantity in blocks for name in names]
    return pd.DataFrame(np.hstack(list(blocks.values())), columns=columns)


def block(table: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """Return the columns of one quantity under their targets' names."""
    prefix = f"{quantity}:"
    columns = [column for column in table if column.startswith(prefix)]
    return table[columns].rename(columns=lambda column: column.removeprefix(prefix))
