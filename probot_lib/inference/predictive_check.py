"""The posterior predictive check: could the inferred parameters have given the observed data?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from probot_lib.models.model import Model

_REPLICATES = 2000


@dataclass(frozen=True)
class PredictiveCheck:
    """Observations of one parameter set (NaN in gaps), and the forward model's replicates of them."""

    observed: pd.DataFrame
    replicates: pd.DataFrame

    @classmethod
    def of(cls, forward: Model, draws: pd.DataFrame, observed: pd.DataFrame, seed: int) -> "PredictiveCheck":
        """From posterior `draws`. Constant outputs are left out."""
        rng = np.random.default_rng(seed)
        pred = forward.predict(draws.iloc[rng.integers(len(draws), size=_REPLICATES)])
        replicates = pd.DataFrame(pred.sample(1, int(rng.integers(2**62)))[0], columns=pred.names)
        return cls(observed.loc[:, ~pred.constant], replicates.loc[:, ~pred.constant])

    @property
    def misses(self) -> pd.Series:
        """For each output, how many standard deviations of the replicates the observations miss by."""
        return pd.DataFrame(self._distances(self.observed), columns=self.observed.columns).mean()

    @property
    def p_value(self) -> float:
        """The share of replicates that miss as far as the observations do, by each row's worst output.

        The data have already shaped the posterior, so a right model gives small values less often than
        a uniform p-value would.
        """
        observed, replicated = self._distances(self.observed), self._distances(self.replicates)
        seen = ~np.isnan(observed)
        reference = sum(np.roll((replicated * mask).max(1), shift) for shift, mask in enumerate(seen))
        return float(
            (1 + np.sum(reference >= np.where(seen, observed, 0).max(1).sum())) / (1 + len(replicated))
        )

    def _distances(self, rows: pd.DataFrame) -> np.ndarray:
        low, middle, high = np.quantile(self.replicates.to_numpy(), [0.16, 0.5, 0.84], axis=0)
        return np.abs(rows.to_numpy() - middle) / np.maximum((high - low) / 2, 1e-100)
