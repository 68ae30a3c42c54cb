"""Read the columns of the profiles from the user's table."""

import json
from pathlib import Path

import pyarrow as pa

from probot_lib.profiles.rows import Columns, many_profiles
from probot_lib.tables.cells import Role
from probot_lib.tables.read import TableReader, to_frame


def load_profiles(folder: Path, table: Path, suffixes: str, columns: Columns) -> None:
    """Write `rows.parquet` and `about.json`. `suffixes` decide how the file is read, so they are keyed."""
    # Ids such as 1.1 and 1.10 must stay apart.
    wanted: list[tuple[str, Role]] = [(n, "lossless" if n == columns.id else "number") for n in columns.names]
    rows = to_frame(pa.concat_tables(TableReader(table).batches(wanted)))
    measured, skipped = many_profiles(rows, columns)
    rows.to_parquet(folder / "rows.parquet", index=False)
    used = sum(len(each.depths) for each in measured.values())
    about = {"profiles": len(measured), "skipped": skipped, "rows": len(rows), "rows_used": used}
    (folder / "about.json").write_text(json.dumps(about))
