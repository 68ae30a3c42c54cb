"""A profile's tables as files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from probot_lib.tables.write import table_writer


def write_frame(table: pd.DataFrame, path: Path) -> None:
    """In the format of the path's suffix, whole or not at all. No id can run as a formula."""
    with table_writer(path) as write:
        write(pa.Table.from_pandas(table, preserve_index=False))
