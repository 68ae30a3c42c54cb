"""The SLCP task of the sbibm benchmark (Lueckmann et al., 2021)."""

import numpy as np


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return four draws from a two-dimensional normal, one after another, shape (N, 8)."""
    sd = theta[:, 2:4] ** 2
    covariance = sd[:, :, None] * sd[:, None, :]
    covariance[:, [0, 1], [1, 0]] *= np.tanh(theta[:, 4:])
    root = np.linalg.cholesky(covariance + 1e-6 * np.eye(2))
    draws = theta[:, None, :2] + rng.standard_normal((len(theta), 4, 2)) @ root.mT
    return draws.reshape(len(theta), 8)
