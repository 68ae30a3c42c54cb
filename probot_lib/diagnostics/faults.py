"""Name what is wrong with a target that failed its tests, and say by how much."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from probot_lib.scores.uniformity import mean_shift

WRONG_SHAPE = "wrong shape"
_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_CLEAR = 2.5  # standard errors from which a fault is named
_SATURATED = 0.3  # share of the truths outside their 90% intervals


@dataclass(frozen=True)
class Fault:
    """The shift and the stretch that would best repair a target's predictions.

    Attributes:
        bias: How far predictions lie above the truth, in predicted standard deviations.
        width: Predicted spread over the spread of the errors; above 1 is too wide.
        kinds: Those of "biased", "too wide", "too narrow" and "wrong shape" that stand out, clearest first.
    """

    bias: float
    width: float
    kinds: tuple[str, ...]

    def __str__(self) -> str:
        return " and ".join(map(self._describe, self.kinds))

    def _describe(self, kind: str) -> str:
        if kind == WRONG_SHAPE:
            return f"of the {kind}"
        if kind == "biased":
            return f"biased {'high' if self.bias > 0 else 'low'} by {abs(self.bias):,.2f} sd"
        if 0.5 < self.width < 2:
            return f"{kind} by {abs(self.width - 1):.0%}"
        return f"{kind} by a factor of {max(self.width, 1 / self.width):,.1f}"


def measure_fault(pit: np.ndarray, residuals: np.ndarray) -> Fault:
    """Read bias and width off the normal scores of the PIT, which are N(0, 1) for any right model.

    Args:
        pit: One target's PIT values, none of them NaN.
        residuals: (truth - mean) / sd of the same rows. They stand in where the PIT has saturated.
    """
    quantiles, ideal = np.quantile(_normal_scores(pit, residuals), _LEVELS), special.ndtri(_LEVELS)
    # The log width of the 90% and of the 50% intervals. Where they disagree, no stretch would repair it.
    outer, inner = np.log(-2 * ideal[:2] / (quantiles[:2:-1] - quantiles[:2]).clip(min=1e-12))
    stretch = WRONG_SHAPE if outer * inner < 0 else "too wide" if outer > 0 else "too narrow"
    # Capped where the evidence for a bias ends too, so that neither hides the other.
    size = min((abs(outer) + abs(inner)) / 2, np.sqrt(3))
    evidence = {"biased": mean_shift(pit), stretch: size * np.sqrt(len(pit))}
    bar = max(_CLEAR, max(evidence.values()) / 3)
    kinds = sorted((kind for kind in evidence if evidence[kind] > bar), key=lambda kind: -evidence[kind])
    return Fault(float(-quantiles[2]), float(np.exp((outer + inner) / 2)), tuple(kinds) or (WRONG_SHAPE,))


def _normal_scores(pit: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    scores = special.ndtri(pit.clip(1e-12, 1 - 1e-12))
    outside = np.abs(scores) > special.ndtri(_LEVELS[-1])
    if outside.mean() < _SATURATED:
        return scores
    return np.where(outside & (np.abs(residuals) > np.abs(scores)), residuals.clip(-1e12, 1e12), scores)
