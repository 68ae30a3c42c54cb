"""The posterior of the observed data: draws, a summary, a predictive check and plots."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from probot_lib.diagnostics.page import FINDINGS
from probot_lib.inference.file import load_pair
from probot_lib.inference.pair import kept_draws
from probot_lib.inference.posterior import Posterior
from probot_lib.inference.predictive_check import PredictiveCheck
from probot_lib.models.model import Model
from probot_lib.pipeline.observed_section import Account, account, section
from probot_lib.plots.gallery import Plot
from probot_lib.plots.observed import observed_plots
from probot_lib.predictive.statistics import SUMMARY
from probot_lib.simulators.priors import PriorEntry
from probot_lib.tables.write import table_writer

_MOST_PLOTTED = 4


def observed(
    folder: Path,
    pair: Path,
    rows: Path,
    prior: dict[str, PriorEntry],
    together: bool,
    draws: int | None,
    seed: int,
) -> None:
    """`prior` is a whole new prior, or empty."""
    models, table = load_pair(pair), pd.read_parquet(rows)
    groups = [slice(None)] if together else [slice(row, row + 1) for row in range(len(table))]
    draws = kept_draws(draws, len(groups), len(models.inverse.targets))
    new_prior = {name: entry.distribution for name, entry in prior.items()} or None
    posterior = models.posterior(table, prior=new_prior, together=together, draws=draws, seed=seed)
    values, data = posterior.sample(draws, seed), models.forward.target_map.values(table)
    measured = pd.DataFrame(data, columns=models.forward.targets)
    summary = posterior.summary().to_numpy().reshape(len(groups), -1, len(SUMMARY))
    accounts: list[Account] = []
    plots: list[Plot] = []
    for row, group in enumerate(groups):
        own = pd.DataFrame(values[:, row], columns=posterior.names)
        check = _check(models.forward, own, measured[group], seed)
        statistics = pd.DataFrame(summary[row], posterior.names, SUMMARY)
        accounts.append(account(row, posterior, statistics, check))
        if check and len(plots) < 2 * _MOST_PLOTTED:
            plots += observed_plots(row, own, check)
    for plot in plots:
        plot.save(folder)
    findings = section(accounts, plots, rows=len(table), draws=draws, new_prior=bool(prior))
    _write(folder, posterior, values, accounts, findings)


def _check(forward: Model, draws: pd.DataFrame, rows: pd.DataFrame, seed: int) -> PredictiveCheck | None:
    return None if draws.isna().any(axis=None) else PredictiveCheck.of(forward, draws, rows, seed)


def _write(
    folder: Path, posterior: Posterior, draws: np.ndarray, accounts: list[Account], findings: Any
) -> None:
    index = pd.Index(np.arange(len(posterior)).repeat(len(draws)), name="observation")
    pd.DataFrame(np.concatenate(draws.swapaxes(0, 1)), index, posterior.names).to_parquet(
        folder / "draws.parquet"
    )
    told = pd.DataFrame(accounts).drop(columns="parameters")
    with table_writer(folder / "summary.csv") as write:
        write(pa.Table.from_pandas(told.join(posterior.summary()), preserve_index=False))
    metrics = {
        "observations": len(told),
        "corrected": (told["method"] == "corrected").sum(),
        "flagged": (told["outside"] | told["misfit"]).sum(),
        "ess_min": told["ess"].min(),
        "predictive_p_min": told["predictive_p"].min(),
    }
    known = {name: float(value) for name, value in metrics.items() if pd.notna(value)}
    for name, content in {"metrics.json": known, "summary.json": accounts, FINDINGS: findings}.items():
        (folder / name).write_text(json.dumps(content, indent=1))
