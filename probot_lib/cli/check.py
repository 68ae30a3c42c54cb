"""`probot check`: the report for predictions that any tool made. It starts no server and tracks nothing."""

from math import isfinite
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from probot_lib.cli.names import Names, split_names
from probot_lib.cli.output import print_json
from probot_lib.errors import ProBotError
from probot_lib.pipeline.gate import FAILING


def check(
    table: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    targets: Names = None,
    inputs: Names = None,
    group: str | None = None,
    form: Literal["samples", "quantiles", "normal"] | None = None,
    recalibrate: Literal["global", "local"] | None = None,
    samples: int = 1000,
    seed: int = 0,
    gate: bool = False,
    json: bool = False,
) -> None:
    """Test whether the predictions in a table, made by any tool, can be trusted.

    Args:
        table: For each target y: its truth y, and y_mean and y_sd, or y_q05 …, or y_sample0 ….
        output: A folder for report.html, the plots and the metrics. Without it nothing is written.
        targets: Separated by commas. By default all that have a truth and a prediction.
        inputs: Columns in whose regions to test too, separated by commas.
        group: A column within each of whose labels to test too.
        form: Which columns to read. By default the richest.
        recalibrate: Learn a repair on half the rows, and show before and after on the other half.
        samples: Draws a row for TARP.
        seed: The seed of all that is random.
        gate: Fail if the predictions are miscalibrated, or there are too few rows to tell.
        json: Print the verdict and the metrics as one JSON object.
    """
    from probot_lib.checking import check_table

    checked = check_table(
        table,
        targets=split_names(targets) or (),
        inputs=split_names(inputs) or (),
        group=group,
        form=form,
        repair=recalibrate,
        samples=samples,
        seed=seed,
    )
    report, notes = checked.report, checked.notes
    page = str(report.save(output, facts={"The table": notes})) if output else None
    if json:
        verdict = {"status": report.status, "calibrated": report.calibrated, "headline": report.headline}
        metrics = {name: value if isfinite(value) else None for name, value in report.metrics.items()}
        print_json(verdict | {"metrics": metrics, "notes": notes, "report": page})
    else:
        print(*notes, "", report, *(["", f"Report: {page}"] if page else []), sep="\n")
    if gate and report.status in FAILING:
        raise ProBotError(f"The calibration gate is closed. {report.headline}")
