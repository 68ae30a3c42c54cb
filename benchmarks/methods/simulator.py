"""Two outputs with correlated noise that grows along one input, and a few rows that are far noisier."""

import numpy as np


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    u, v, w = theta.T
    mean = np.column_stack([np.sin(2 * u) + v * w / 2, np.tanh(u + v) + w**2 / 4])
    noise = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], len(theta))
    sd = 0.15 * np.exp(u / 2) * np.where(rng.random(len(theta)) < 0.03, 6, 1)
    return mean + sd[:, None] * noise
