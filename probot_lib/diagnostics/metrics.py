"""The numbers of a report: a row for each target, and a flat summary of the whole."""

import numpy as np
import pandas as pd

from probot_lib.diagnostics.blocks import block
from probot_lib.diagnostics.gain import crps_gain, nll_gain
from probot_lib.diagnostics.verdict import Verdict
from probot_lib.diagnostics.wording import result
from probot_lib.scores.relative import mdsa, sspb


def target_scores(scores: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The accuracy of each target. MdSA and SSPB are there for the targets whose truths are all positive."""
    truth, mean, median, crps = (block(scores, part)[names] for part in ("truth", "mean", "q50", "crps"))
    errors = mean - truth
    table = pd.DataFrame({"mae": errors.abs().mean(), "rmse": (errors**2).mean() ** 0.5, "crps": crps.mean()})
    if (positive := truth.min() > 0).any():
        relative = {"mdsa": mdsa(median, truth), "sspb": sspb(median, truth)}
        table = table.join(pd.DataFrame(relative, index=names)[positive])
    return table


def ks_table(verdict: Verdict) -> pd.DataFrame:
    """A row for the PIT of each target and for each TARP. `p_all` allows for all the tests of the verdict."""
    rows = [("PIT", name, test, verdict.faults.get(name)) for name, test in verdict.targets.items()]
    rows += [("TARP", name, test, None) for name, test in verdict.tarps.items()]
    return pd.DataFrame(
        {
            "test": kind,
            "of": name,
            "rows": test.rows,
            "ks": test.ks,
            "ks_p": test.ks_p_value,
            "coverage": test.coverage,
            "coverage_error": test.coverage_error,
            "p_all": verdict.adjusted(test),
            "result": result(verdict, test, fault),
        }
        for kind, name, test, fault in rows
    )


def summarise(scores: pd.DataFrame, targets: pd.DataFrame, verdict: Verdict) -> dict[str, float]:
    """Pool over all observed truths. What is undefined, such as the NLL of draws, is left out."""
    tests = verdict.targets.values()
    rows = [test.rows for test in tests]
    gain, skill = nll_gain(scores), crps_gain(scores)
    metrics = {
        "mae": np.average(targets["mae"], weights=rows),
        "rmse": np.average(targets["rmse"] ** 2, weights=rows) ** 0.5,
        "nll": scores["nll"].mean(),
        "crps": np.average(targets["crps"], weights=rows),
        "pit_ks_max": max(test.ks for test in tests),
        **{f"tarp_{name}_ks": test.ks for name, test in verdict.tarps.items()},
        "coverage": np.average([test.coverage for test in tests], weights=rows),
        "coverage_error": max(test.coverage_error for test in verdict.tests),
        "p_value": verdict.p_value,
        "baseline_nll": scores["baseline_nll"].mean(),
        "nll_gain": gain.mean if gain else np.nan,
        "crps_skill": skill.mean if skill else np.nan,
        **targets.filter(["mdsa", "sspb"]).mean(),
        "rows": verdict.rows,
    }
    return {name: float(value) for name, value in metrics.items() if not np.isnan(value)}
