"""`probot predict`: a table, or a folder of them, through a model."""

import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter
from rich.progress import Progress

from probot_lib.cli.names import Names, split_names
from probot_lib.cli.output import print_json
from probot_lib.errors import ProBotError
from probot_lib.pipeline.display import console

_FOLDER = Group("When TABLE is a folder")


def predict(
    model: Path,
    table: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    keep: Names = None,
    columns: Names = None,
    samples: int = 0,
    seed: int = 0,
    json: bool = False,
    pattern: Annotated[str | None, Parameter(group=_FOLDER)] = None,
    format: Annotated[str | None, Parameter(group=_FOLDER)] = None,
    workers: Annotated[int | None, Parameter(group=_FOLDER)] = None,
    dask_address: Annotated[str | None, Parameter(group=_FOLDER)] = None,
    workdir: Annotated[Path, Parameter(group=_FOLDER)] = Path(),
) -> None:
    """Write a model's predictions for each row of a table, or for each table in a folder.

    Args:
        model: A .probot file; or pair.zip, for the posterior that the forward model corrects.
        table: A CSV, TSV, Parquet, Feather, FITS or Excel file of any size, or a folder of partitions.
        output: A .parquet, .feather, .csv, .tsv or .csv.gz file; for a folder, a folder.
        keep: Columns to copy to the output, such as id, separated by commas.
        columns: Statistics for each target: mean, sd, top, average, qNN. By default mean,sd,q05,q50,q95.
        samples: Draws to add for each row.
        seed: The seed of the draws.
        json: Print the counts as one JSON object.
        pattern: Take only the files that match, such as '*.parquet'.
        format: The suffix of the outputs. By default parquet.
        workers: Processes on this machine. By default one a core.
        dask_address: Run on the Dask cluster whose scheduler has this address.
        workdir: The folder whose data/ holds the cache.
    """
    options = _given(keep=split_names(keep), columns=split_names(columns), samples=samples, seed=seed)
    for_folders = _given(pattern=pattern, format=format, workers=workers, dask_address=dask_address)
    if table.is_dir():
        result = _predict_folder(model, table, output, workdir, options | for_folders)
    elif for_folders:
        option = next(iter(for_folders)).replace("_", "-")
        raise ProBotError(f"--{option} is for a folder of tables, and {table} is no folder. Leave it out.")
    else:
        result = _predict_file(model, table, output, options)
    console.print(_told(result))
    if json:
        print_json(result)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _predict_file(model: Path, table: Path, output: Path, options: dict[str, Any]) -> dict:
    from probot_lib.predicting import predict_file

    # A batch system stops a job with SIGTERM; as an interrupt, it lets the unfinished file be removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        bar = bars.add_task("predict", total=None)
        written = predict_file(
            model,
            table,
            output,
            progress=lambda done, rows: bars.update(bar, completed=done, total=rows),
            **options,
        )
    if _could_be_corrected(model):
        console.print("This is the inverse model alone. The same run's pair.zip gives better posteriors.")
    return {"output": str(written.path), **written.counts}


def _could_be_corrected(model: Path) -> bool:
    from probot_lib.models.model import load

    return model.suffix.lower() != ".zip" and bool(load(model).notes.get("correction", {}).get("strength"))


def _predict_folder(model: Path, folder: Path, output: Path, workdir: Path, options: dict[str, Any]) -> dict:
    from probot_lib.pipeline.partitions import plan

    # A wrong path is refused before the wait for a server.
    plan(model, folder, output, **{name: options[name] for name in ("pattern", "format") if name in options})
    with redirect_stdout(sys.stderr):
        from probot_lib.flows.partitions import predict_partitions

        return predict_partitions(model, folder, output, workdir=workdir, **options)


def _told(result: dict[str, Any]) -> str:
    lines = [f"Wrote {result['rows']:,} rows to {result['output']}."]
    if result["outside"]:
        lines.append(f"Rows outside what the model was trained on: {result['outside']:,} (column `outside`).")
    if result["unanswered"]:
        lines.append(
            f"Of those, left empty for a gap or category that training never saw: {result['unanswered']:,}."
        )
    if others := result.get("others"):
        lines.append(
            f"Tables in that folder that are not from this run: {len(others):,}, such as {others[0]}."
        )
    return "\n".join(lines)
