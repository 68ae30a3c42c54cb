"""What the result and the report say about the observed data."""

import math
from collections import Counter
from typing import Any

import pandas as pd

from probot_lib.errors import listing
from probot_lib.inference.posterior import Posterior
from probot_lib.inference.predictive_check import PredictiveCheck
from probot_lib.pipeline.rounding import rounded
from probot_lib.plots.gallery import Plot

Account = dict[str, Any]
_MISFIT = 0.005  # the predictive p-value below which an observation is flagged
_MOST_LISTED = 50
_WARNINGS = {
    "outside": "Unlike anything simulated, so the posterior is not to be trusted",
    "misfit": "Not reproduced by the inferred parameters, so the simulator may not describe the data",
}


def account(
    row: int, posterior: Posterior, statistics: pd.DataFrame, check: PredictiveCheck | None
) -> Account:
    """One observation's posterior as JSON. One that has no answer has no `check`."""
    p_value = check.p_value if check else None
    return {
        "observation": row,
        "method": str(posterior.method[row]),
        "ess": _number(posterior.ess[row]),
        "reason": posterior.reason[row],
        "answered": bool(posterior.answered[row]),
        "outside": bool(posterior.outside[row]),
        "predictive_p": p_value,
        "misfit": p_value is not None and p_value < _MISFIT,
        "parameters": {name: {k: _number(v) for k, v in own.items()} for name, own in statistics.iterrows()},
    }


def section(accounts: list[Account], plots: list[Plot], *, rows: int, draws: int, new_prior: bool) -> Any:
    """The findings that `write_page` shows."""
    warnings = [
        f"{text}: observation {listing(flagged, 20)}."
        for flag, text in _WARNINGS.items()
        if (flagged := [each["observation"] for each in accounts if each[flag]])
    ]
    how = "as observations of one parameter set" if rows > len(accounts) else "each by itself, counted from 0"
    sentences = [f"Rows: {rows:,}, {how}. Draws of each posterior: {draws:,}."]
    for (method, reason), count in Counter((each["method"], each["reason"]) for each in accounts).items():
        sentences.append(f"Method “{method}” for {count:,} of {len(accounts):,}: {reason}.")
    if new_prior or rows > len(accounts):
        sentences.append(
            "The calibration tests are of single observations under the prior that was simulated."
        )
    if len(accounts) > len(plots) // 2:
        listed = min(len(accounts), _MOST_LISTED)
        sentences.append(f"Listed here: {listed}. Plotted: {len(plots) // 2}. The summary file has them all.")
    return {
        "warnings": warnings,
        "sentences": sentences,
        "table": [line for each in accounts[:_MOST_LISTED] for line in _lines(each)],
        "plots": {plot.name: {"title": plot.title, "caption": plot.caption} for plot in plots},
    }


def _lines(told: Account) -> list[dict[str, Any]]:
    about = {
        "Method": told["method"] if told["answered"] else "no answer",
        "ESS": told["ess"] and f"{told['ess']:,.0f}",
        "Predictive p": told["predictive_p"] and f"{told['predictive_p']:.2g}",
        "Flags": ", ".join(flag for flag in _WARNINGS if told[flag]),
    }
    lines = [
        {"Observation": told["observation"], "Parameter": name} | rounded(own)
        for name, own in told["parameters"].items()
    ]
    return [lines[0] | about, *lines[1:]]


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
