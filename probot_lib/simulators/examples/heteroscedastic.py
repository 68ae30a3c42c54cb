"""The reference problem of Torres et al. (2024), whose noise grows with |x2|."""

import numpy as np


def moments(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the true mean and sd of each row, each (N,)."""
    x1, x2 = theta.T
    return np.abs(x1**3 - 50 * np.sin(x2) + 30), 20 * np.abs(x2 / (x1 + 10))


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one normal draw a row, shape (N, 1)."""
    return rng.normal(*moments(theta))[:, None]
