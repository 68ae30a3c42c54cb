"""The Lotka-Volterra task of the sbibm benchmark (Lueckmann et al., 2021)."""

import numpy as np
from scipy.integrate import solve_ivp

TIMES = 2.1 * np.arange(10)


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return ten noisy readings of the prey, then ten of the predators, shape (N, 20)."""
    birth, predation, death, conversion = theta.T

    def growth(time: float, state: np.ndarray) -> np.ndarray:
        """Of the log populations, which span many decades."""
        prey, predators = np.exp(state).reshape(2, -1)
        return np.concatenate([birth - predation * predators, conversion * prey - death])

    start = np.log([30.0, 1.0]).repeat(len(theta))
    path = solve_ivp(growth, (0, TIMES[-1]), start, t_eval=TIMES, rtol=1e-8, atol=1e-8).y
    populations = np.hstack(np.split(np.exp(path), 2)).clip(1e-10, 1e4)
    return populations * rng.lognormal(0, 0.1, populations.shape)
