"""The two moons task of the sbibm benchmark (Lueckmann, Boelts, Greenberg, Gonçalves and Macke, 2021)."""

import numpy as np


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a point on a noisy half circle that the parameters shift, shape (N, 2)."""
    theta1, theta2 = theta.T
    angle = rng.uniform(-np.pi / 2, np.pi / 2, len(theta))
    radius = rng.normal(0.1, 0.01, len(theta))
    x1 = radius * np.cos(angle) + 0.25 - np.abs(theta1 + theta2) / np.sqrt(2)
    x2 = radius * np.sin(angle) + (theta2 - theta1) / np.sqrt(2)
    return np.column_stack([x1, x2])
