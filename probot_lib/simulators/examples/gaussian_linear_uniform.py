"""The Gaussian linear uniform task of the sbibm benchmark (Lueckmann et al., 2021)."""

import numpy as np


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the parameters plus noise of variance 0.1, shape (N, 10)."""
    return rng.normal(theta, np.sqrt(0.1))
