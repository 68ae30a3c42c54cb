"""Labels and number formats, shared by the printed report and the page."""

import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd

_PRINTED_TESTS = 22
_P_VALUES = ("ks_p", "p_all")
_COLUMNS = {
    "test": ("Test", "{}"),
    "of": ("Of", "{}"),
    "target": ("Target", "{}"),
    "region": ("Region", "{}"),
    "coverage_before": ("90% coverage before", "{:.1%}"),
    "rows": ("Rows", "{:,.0f}"),
    "ks": ("KS distance", "{:.4f}"),
    "ks_p": ("KS p", "{:.3f}"),
    "p_all": ("p, all tests", "{:.3f}"),
    "result": ("Result", "{}"),
    "coverage": ("90% coverage", "{:.1%}"),
    "coverage_error": ("Coverage error", "{:.1%}"),
    "mae": ("MAE", "{:.4g}"),
    "rmse": ("RMSE", "{:.4g}"),
    "crps": ("CRPS", "{:.4g}"),
    "nll": ("NLL", "{:.3f}"),
    "baseline_nll": ("No-input NLL", "{:.3f}"),
    "nll_gain": ("NLL gain", "{:.3f}"),
    "crps_skill": ("CRPS gain", "{:.1%}"),
    "mdsa": ("MdSA", "{:.3g}%"),
    "sspb": ("SSPB", "{:+.3g}%"),
}
_SUMMARY = (
    "coverage",
    "nll",
    "baseline_nll",
    "nll_gain",
    "crps",
    "crps_skill",
    "mae",
    "rmse",
    "mdsa",
    "sspb",
)


def labelled_metrics(metrics: Mapping[str, float]) -> dict[str, str]:
    """The metrics that the KS table does not show, ready to read."""
    return dict(_cell(key, metrics[key]) for key in _SUMMARY if key in metrics)


def records(table: pd.DataFrame) -> list[dict[str, str]]:
    """The rows of a table, ready to read."""
    return [dict(_cell(*item) for item in row.items()) for row in table.to_dict("records")]


def as_text(findings: Mapping[str, Any]) -> str:
    """The verdict, the KS table and the scores, for a terminal."""
    lines = [findings["headline"]]
    lines += [
        textwrap.fill(text, 100, initial_indent="- ", subsequent_indent="  ")
        for text in findings["sentences"]
    ]
    tests = pd.DataFrame(findings["tests"]).to_string(index=False, max_rows=_PRINTED_TESTS)
    scores = pd.DataFrame([findings["summary"]]).to_string(index=False, col_space=9)
    return "\n".join([*lines, "", tests, "", scores])


def _cell(key: str, value: Any) -> tuple[str, str]:
    label, form = _COLUMNS[key]
    if key in _P_VALUES and value < 0.001:
        return label, "<0.001"
    return label, "" if pd.isna(value) else form.format(value)
