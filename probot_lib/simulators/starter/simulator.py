"""A simulator to replace with your own: a decaying signal, measured with noise at six times."""

import numpy as np

TIMES = np.array([0.0, 0.5, 1.0, 2.0, 3.0, 5.0])
NOISE = 0.1


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one row of outputs for each row of parameters.

    Args:
        theta: Shape (N, P), with a column for each line of [prior] in study.toml, in that order.
        rng: Draw noise from this.

    Returns:
        Shape (N, Q). A DataFrame or a dict of columns names the outputs. Put NaN in a row that fails.
    """
    amplitude, rate = theta[:, [0]], theta[:, [1]]
    signal = amplitude * np.exp(-rate * TIMES)
    return signal + rng.normal(0, NOISE, signal.shape)
