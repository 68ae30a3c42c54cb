"""The body of the stage that counts a simulator's failures and finds where they are."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from probot_lib.simulators.calls import Failure
from probot_lib.simulators.failures import Region, failing_boxes, failure_regions
from probot_lib.simulators.tables import FAILURE_COLUMNS


def write_summary(folder: Path, train: Path, test: Path, failures: Path) -> None:
    """Write failures.json for the report, boxes.json for `Model.excluding`, and metrics.json."""
    failed = pd.read_parquet(failures)
    rows = len(failed) + sum(pq.read_metadata(table).num_rows for table in (train, test))
    regions = _regions(train, failed) if len(failed) else []
    boxes = failing_boxes(regions)
    summary = {
        "failed": len(failed),
        "calls": rows,
        "kinds": _kinds(failed),
        "regions": [_row(region, region.box in boxes) for region in regions],
        "boxes": boxes,
    }
    metrics = {"rows": rows, "failed_rows": len(failed), "failed_share": len(failed) / rows}
    for name, content in {"failures": summary, "boxes": boxes, "metrics": metrics}.items():
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1))


def _regions(train: Path, failed: pd.DataFrame) -> list[Region]:
    """The regions shape the models, so the test rows have no say in them."""
    lost = failed[failed.failure_table == "train"].drop(columns=FAILURE_COLUMNS)
    theta = pd.concat([lost, pd.read_parquet(train, columns=list(lost.columns))], ignore_index=True)
    return failure_regions(theta, np.arange(len(theta)) < len(lost))


def _kinds(failed: pd.DataFrame) -> list[dict[str, Any]]:
    """Errors are told apart by their place and type, since a message may hold numbers of its own."""
    place = failed.failure_detail.str.replace(r": [^\n]*$", "", regex=True)
    causes = failed.groupby(["failure_kind", place.where(failed.failure_kind == Failure.RAISED, "")])
    kinds = [
        {"the simulator": kind, "rows": len(details), "for example": details.iloc[0].strip()}
        for (kind, _), details in causes.failure_detail
    ]
    return sorted(kinds, key=lambda kind: -kind["rows"])


def _row(region: Region, flagged: bool) -> dict[str, Any]:
    return {
        "region": str(region),
        "training rows": region.rows,
        "failed": f"{region.failed:,} ({region.failed / region.rows:.0%})",
        "predictions there": "flagged" if flagged else "not flagged",
    }
