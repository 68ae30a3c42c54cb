"""A parabola whose three coefficients depend on two parameters."""

import numpy as np

GRID = np.linspace(-1, 1, 9)


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each parabola's height at nine points, shape (N, 9). No noise is added."""
    u, v = theta[:, [0]], theta[:, [1]]
    constant = 0.3 + 0.8 * u - 0.4 * v
    linear = -1.2 + 0.5 * u**2 + 0.7 * v
    quadratic = 0.6 * np.sin(np.pi * u) - 0.3 * v**2
    return constant + linear * GRID + quadratic * GRID**2
