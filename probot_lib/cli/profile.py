"""`probot profile`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from probot_lib.cli.names import split_names
from probot_lib.cli.options import HERE, JsonOption, WorkdirOption
from probot_lib.cli.output import print_json, print_paths, print_stage_counts, print_table
from probot_lib.cli.session import session
from probot_lib.errors import ProBotError, suggest
from probot_lib.pipeline.profile_study import Asked, ProfileStudy, load_profile_study
from probot_lib.pipeline.result import Result
from probot_lib.pipeline.workdir import Workdir

_LISTS = ("depth", "at", "hidden")
_MOST_IDS = 5


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ProfileOptions:
    """The keys of a study's [profile] table.

    Attributes:
        depth: The column of depths; or top,bottom for layers, whose middle then counts.
        value: The measured column.
        id: The column that tells profiles apart. Without it the table is one profile.
        at: Depths to predict, with commas between them. By default 21 from 0 to each profile's deepest.
        level: Of the intervals. By default 0.9.
        refits: How many depths to leave out in turn, to test the intervals; 0 for none.
        members: Networks for each profile. By default 5.
        y_surface: The value at depth 0, if it is known.
        hidden: The widths of the hidden layers. By default 16,16.
        n_steps: Runge-Kutta steps between two depths. By default 4.
        epochs: By default 500.
        lr: Adam's learning rate. By default 0.01.
        seed: By default 0.
    """

    depth: str | None = None
    value: str | None = None
    id: str | None = None
    at: str | None = None
    level: float | None = None
    refits: int | None = None
    members: int | None = None
    y_surface: float | None = None
    hidden: str | None = None
    n_steps: int | None = None
    epochs: int | None = None
    lr: float | None = None
    seed: int | None = None

    def given(self) -> dict[str, Any]:
        chosen = {name: value for name, value in asdict(self).items() if value is not None}
        return chosen | {name: split_names([chosen[name]]) for name in _LISTS if name in chosen}


_NO_OPTIONS = ProfileOptions()


def profile(
    source: Path,
    /,
    *,
    options: ProfileOptions = _NO_OPTIONS,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    refresh: list[str] | None = None,
    workdir: WorkdirOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Fit a neural ODE ensemble to each depth profile of a table, and test its intervals.

    Args:
        source: A table, a study file with a profile table, or a .probot file of profiles to predict from.
        output: Also write the predictions to this .csv, .tsv, .parquet or .feather file.
        refresh: Run this stage even if it is cached: load, train, check, predict, plot or all.
    """
    if source.suffix.lower() == ".probot":
        _predict(source, options.given(), output, as_json)
        return
    study, place = load_profile_study(source, options.given()), Workdir.at(workdir)
    _check_output(output, source, study.table)
    _check_columns(study)
    with session(place):
        from probot_lib.flows.profiles import run_profiles

        result = run_profiles(str(source.absolute()), options.given(), refresh, str(place.root))
    if output:
        result["predictions"] = _export(Path(result["predictions"]).with_suffix(".parquet"), output)
    (print_json if as_json else print_profiles)(result)


def _check_output(output: Path | None, *sources: Path) -> None:
    if output:
        from probot_lib.tables.write import check_output

        check_output(output, sources)


def _check_columns(study: ProfileStudy) -> None:
    """A wrong name is refused before the wait for a server."""
    from probot_lib.profiles.rows import Columns
    from probot_lib.tables.read import TableReader
    from probot_lib.tables.sources import tidy_name

    known = TableReader(study.table).names
    for name in Columns.of(study.depth, study.value, study.id).names:
        if tidy_name(name) not in known:
            raise ProBotError(f"{study.table}: There is no column {name!r}. {suggest(name, known)}")


def _export(predictions: Path, output: Path) -> str:
    import pandas as pd

    from probot_lib.profiles.export import write_frame

    write_frame(pd.read_parquet(predictions), output)
    return str(output.absolute())


def _predict(model: Path, given: dict[str, Any], output: Path | None, as_json: bool) -> None:
    """From saved profiles, with no server and no tracking."""
    if unused := given.keys() - Asked.model_fields:
        raise ProBotError(f"{model} is fitted already, so leave out --{min(unused).replace('_', '-')}.")
    asked = Asked.parse(given)
    _check_output(output, model)
    from probot_lib.profiles.export import write_frame
    from probot_lib.profiles.file import load_profile

    table = load_profile(model).table(asked.at, level=asked.level)
    if output:
        write_frame(table, output)
        told = {"predictions": str(output.absolute()), "rows": len(table)}
        print_json(told) if as_json else print(f"Wrote {len(table):,} rows to {output}.")
    elif as_json:
        print_json({"table": table.astype(object).where(table.notna(), None).to_dict("records")})
    else:
        print_table(list(table), table.itertuples(index=False))


def print_profiles(result: Result) -> None:
    skipped = result["skipped"]
    print_stage_counts(result)
    print(
        f"Profiles fitted: {result['profiles']:,}, from {result['rows_used']:,} of {result['rows']:,} rows."
    )
    if skipped:
        some = ", ".join(map(str, skipped[:_MOST_IDS])) + ", …" * (len(skipped) > _MOST_IDS)
        print(f"Skipped for having fewer than 2 complete rows: {len(skipped):,} ({some}).")
    print(f"RMSE at the measured depths: {result['metrics']['fitted']['rmse']:.4g}")
    print(result["headline"], end="\n\n")
    if tested := result["metrics"]["left_out"]:
        ends = {name.partition("_")[2] or "all": name[5:] for name in tested if name.startswith("count")}
        rows = [
            [at, *(tested[name + end] for name in ("count", "coverage", "width"))] for at, end in ends.items()
        ]
        print_table(["Left out", "Count", "Covered", "Median width"], rows)
        print()
    paths = {key.capitalize(): result[key] for key in ("predictions", "fitted", "model")}
    print_paths(paths | {"Plots": str(Path(result["plots"][0]).parent)}, result["run_id"])
