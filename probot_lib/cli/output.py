"""What commands print on standard output."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from probot_lib.pipeline.gate import advice
from probot_lib.pipeline.result import Result
from probot_lib.pipeline.rounding import LABELS, rounded

HEADLINE_METRICS = {
    "mae": "MAE",
    "nll": "NLL",
    "nll_gain": "NLL gain over no input",
    "coverage": "Coverage of 90% intervals",
    "pit_ks_max": "KS distance: worst PIT",
    "tarp_projection_ks": "KS distance: projection TARP",
    "tarp_distance_ks": "KS distance: distance TARP",
}

_MOST_OBSERVATIONS = 5


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=1))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    columns = (Column(Text(heading), overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(Text(shown(value)) for value in row))
    console = Console()
    console.width = console.width if console.is_terminal else 400  # a file or pipe gets no folded lines
    console.print(table)


def shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)


def print_result(result: Result) -> None:
    metrics = result["metrics"]
    print_stage_counts(result)
    if (simulated := result["simulations"]) and simulated["failed_rows"]:
        print(f"{simulated['failed_rows']:,} of {simulated['rows']:,} simulations failed. See the report.\n")
    rows = [
        [label, *(values.get(key) for values in metrics.values())] for key, label in HEADLINE_METRICS.items()
    ]
    print_table(["On test rows", *metrics], rows)
    print()
    for direction, verdict in result["verdicts"].items():
        print(f"{direction.capitalize()}: {verdict['headline']}")
    for sentence in advice(result["verdicts"]):
        print(sentence)
    paths = {"Report": result["report"]} | {f"{d.capitalize()} model": p for d, p in result["models"].items()}
    if posterior := result["posterior"]:
        print(f"Method of the posterior: {posterior['method']} ({posterior['reason']}).")
        paths["Pair"] = posterior["pair"]
    if observed := result["observed"]:
        _print_observed(observed)
        paths |= {"Draws": observed["draws"], "Summary": observed["summary"]}
        paths |= dict(zip(["Corner plot", "Check plot"], observed["plots"], strict=False))  # the first row's
    print()
    print_paths(paths, result["run_id"])


def print_stage_counts(result: Result) -> None:
    states = list(result["stages"].values())
    print(f"\n{result['study']}: {states.count('ran')} stages ran, {states.count('cached')} were cached.\n")


def print_paths(paths: Mapping[str, str], run_id: str) -> None:
    for label, path in paths.items():
        print(f"{label:<14} {min(path, os.path.relpath(path), key=len)}")
    print(f"{'MLflow run':<14} {run_id}  (`probot ui` shows it)")


def _print_observed(observed: dict[str, Any]) -> None:
    rows = [
        [
            each["observation"],
            name,
            *rounded(own).values(),
            each["method"],
            each["ess"] and round(each["ess"]),
        ]
        for each in observed["posteriors"][:_MOST_OBSERVATIONS]
        for name, own in each["parameters"].items()
    ]
    print()
    print_table(["Observation", "Parameter", *LABELS.values(), "Method", "ESS"], rows)
    if (more := len(observed["posteriors"]) - _MOST_OBSERVATIONS) > 0:
        print(f"The summary has {more:,} more.")
    for warning in observed["warnings"]:
        print(f"Warning: {warning}")
