"""The mean and variance of a sample from a mixture of two normals."""

import numpy as np

SAMPLE_SIZE = 1000


def simulate(theta: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Summarise 1,000 values: a share γ from N(α1, sd β1), and the rest from N(√α2, sd √β2).

    The values themselves are never drawn. A normal group's mean is normal, and its sum of squares is an
    independent chi-square, so four draws a row give exactly the same distribution.
    """
    alpha1, beta1, alpha2, beta2, gamma = theta.T
    first = np.round(gamma * SAMPLE_SIZE)
    sizes = np.array([first, SAMPLE_SIZE - first])
    centres, sds = np.array([alpha1, np.sqrt(alpha2)]), np.array([beta1, np.sqrt(beta2)])

    means = rng.normal(centres, sds / np.sqrt(sizes.clip(min=1)))
    mean = (sizes * means).sum(axis=0) / SAMPLE_SIZE
    within = sds**2 * rng.gamma((sizes - 1).clip(min=0) / 2, 2)  # a chi-square that allows 0 degrees
    between = sizes * (means - mean) ** 2
    return {"mean": mean, "variance": (within + between).sum(axis=0) / (SAMPLE_SIZE - 1)}
