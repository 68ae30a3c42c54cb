"""Name what is wrong with a target that failed its tests, and say by how much."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from probot_lib.diagnostics.uniformity import mean_shift

_ONE_SD = special.ndtr([-1.0, 0.0, 1.0])
_CLEAR = 2.5  # standard errors from which a fault is named


@dataclass(frozen=True)
class Fault:
    """The shift and the stretch that would best repair a target's predictions.

    Attributes:
        bias: How far predictions lie above the truth, in predicted standard deviations.
        width: Predicted spread over the spread of the errors; above 1 is too wide.
        kinds: Those of "biased", "too wide" and "too narrow" that stand out, the clearest first.
    """

    bias: float
    width: float
    kinds: tuple[str, ...]

    def __str__(self) -> str:
        return " and ".join(self._describe(kind) for kind in self.kinds) or "of the wrong shape"

    def _describe(self, kind: str) -> str:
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
    scores = special.ndtri(pit.clip(1e-12, 1 - 1e-12))
    saturated = (np.abs(scores) > 1.5) & (np.abs(residuals) > np.abs(scores))
    low, middle, high = np.quantile(np.where(saturated, residuals.clip(-1e12, 1e12), scores), _ONE_SD)
    width = 2 / max(high - low, 1e-12)
    evidence = {
        "biased": mean_shift(pit),
        # Capped where the evidence for a bias saturates too, so that neither hides the other.
        "too wide" if width > 1 else "too narrow": min(abs(np.log(width)), 1.7) * np.sqrt(len(pit)),
    }
    bar = max(_CLEAR, max(evidence.values()) / 3)
    kinds = sorted((kind for kind in evidence if evidence[kind] > bar), key=lambda kind: -evidence[kind])
    return Fault(bias=float(-middle), width=float(width), kinds=tuple(kinds))
