"""A test that the errors of each pair of targets go together as often as the model says.

Random directions rarely single out one pair among many targets, so TARP can miss what this finds.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special


@dataclass(frozen=True)
class Dependence:
    """The pair of targets whose dependence the model gets most clearly wrong.

    Attributes:
        pair: Their names.
        observed: Share of rows in which both truths lie on the same side of the prediction.
        expected: The same share for the model's own draws.
        p_value: Adjusted for the number of pairs.
    """

    pair: tuple[str, str]
    observed: float
    expected: float
    p_value: float

    @property
    def coverage_error(self) -> float:
        """The error in the probability of one quadrant, such as both truths above their predictions."""
        return abs(self.observed - self.expected) / 2


def worst_dependence(truth_sides: pd.DataFrame, draw_sides: pd.DataFrame) -> Dependence | None:
    """Run McNemar's test on every pair; return None when no row has two targets.

    Args:
        truth_sides: (N, D) of +1 or -1, the side of the prediction that the truth lies on; 0 if unobserved.
        draw_sides: The same for one draw from the model, which is exchangeable with the truth if it is right.
    """
    truth, draw = truth_sides.to_numpy(float), draw_sides.to_numpy(float)
    rows = np.triu(np.abs(truth).T @ np.abs(truth), k=1)
    if not rows.any():
        return None
    observed, expected = truth.T @ truth, draw.T @ draw
    discordant = (rows - (truth * draw).T @ (truth * draw)) / 2
    shift = np.abs(observed - expected) / 2 / np.sqrt(discordant.clip(min=1))
    worst = np.unravel_index(np.where(rows > 0, shift, -1).argmax(), rows.shape)
    return Dependence(
        pair=(truth_sides.columns[worst[0]], truth_sides.columns[worst[1]]),
        observed=float(1 + observed[worst] / rows[worst]) / 2,
        expected=float(1 + expected[worst] / rows[worst]) / 2,
        p_value=min(1.0, float(2 * special.ndtr(-shift[worst]) * np.count_nonzero(rows))),
    )
