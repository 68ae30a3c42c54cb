"""The Gaussian mixture task of the sbibm benchmark (Lueckmann et al., 2021)."""

import numpy as np


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the parameters plus noise whose sd is 1 or 0.1 with equal chance, shape (N, 2)."""
    sd = rng.choice([1.0, 0.1], (len(theta), 1))
    return theta + sd * rng.standard_normal(theta.shape)
