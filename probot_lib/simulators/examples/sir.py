"""The SIR epidemic task of the sbibm benchmark (Lueckmann et al., 2021)."""

import numpy as np
from scipy.integrate import solve_ivp

POPULATION = 1e6
DAYS = 17.0 * np.arange(10)


def simulate(theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return how many of 1,000 people test positive on every 17th day, shape (N, 10)."""
    contact, recovery = theta.T

    def growth(day: float, state: np.ndarray) -> np.ndarray:
        """Of the log shares of the susceptible and the infected, which span many decades."""
        susceptible, infected = np.exp(np.minimum(state, 0)).reshape(2, -1)
        return np.concatenate([-contact * infected, contact * susceptible - recovery])

    start = np.log([1 - 1 / POPULATION, 1 / POPULATION]).repeat(len(theta))
    path = solve_ivp(growth, (0, DAYS[-1]), start, t_eval=DAYS, rtol=1e-8, atol=1e-8).y
    return rng.binomial(1000, np.exp(path[len(theta) :]))
