"""The posterior as a prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor

from probot_lib.columns.matching import Array
from probot_lib.errors import ProBotError
from probot_lib.inference.export import to_arviz
from probot_lib.inference.proposal import Particles, Sampler
from probot_lib.predictive.distribution import Distribution, RowIndex
from probot_lib.predictive.draws import Draws
from probot_lib.predictive.prediction import Prediction, plain_fields

_MOST_PROPOSALS_A_DRAW = 8
_EFFECTIVE_A_DRAW = 1.5  # with fewer, resampling repeats many draws


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(Prediction):
    """A prediction of the parameters that says how it was reached.

    Attributes:
        method: For each row, "corrected" or "inverse".
        ess: The effective sample size of a corrected row; NaN for the others.
        reason: For each row, why that method answered.
    """

    method: NDArray[np.str_]
    ess: Array
    reason: NDArray[np.object_]
    _per_row: ClassVar[tuple[str, ...]] = (*Prediction._per_row, "method", "ess", "reason")

    @classmethod
    def reached(cls, pred: Prediction, ess: Array, reason: NDArray[np.object_]) -> "Posterior":
        """`pred` with its account. The rows that have an effective sample size are the corrected ones."""
        method = np.where(np.isnan(ess), "inverse", "corrected")
        return cls(**plain_fields(pred), method=method, ess=ess, reason=reason)

    def to_arviz(self, draws: int = 4000, seed: int | None = 0) -> Any:
        """An `InferenceData` of one chain. Several rows lie along its dimension `observation`."""
        return to_arviz(self, draws, seed)

    def __repr__(self) -> str:
        lines = [f"<Posterior of {', '.join(self.names)} for {len(self):,} rows"]
        for reason in dict.fromkeys(self.reason):
            rows = self.reason == reason
            size = (
                f", effective sample size {self.ess[rows].min():,.0f} or more"
                if self.ess[rows].min() > 0
                else ""
            )
            lines.append(f"  {rows.sum():,} {self.method[rows][0]}{size}: {reason}")
        return "\n".join(lines) + ">"


@dataclass(frozen=True)
class Weighted:
    """One posterior that importance sampling gives."""

    sampler: Sampler
    log_normaliser: float
    efficiency: float

    def sample(self, draws: int, generator: Generator) -> Tensor:
        particles = self.sampler.draw(proposals_for(draws, self.efficiency), generator)
        return particles.resample(draws, generator)[:, None]

    def log_prob(self, theta: Tensor) -> Tensor:
        if theta.isnan().any():
            raise ProBotError("A corrected posterior's density needs every parameter. Fill in the gaps.")
        return (self.sampler.log_density(theta) - self.log_normaliser).nan_to_num(-math.inf, neginf=-math.inf)


@dataclass(frozen=True)
class Corrected(Draws):
    """Kept draws give the marginals; each row's own source gives the density and any further draws."""

    sources: Sequence[Weighted | Distribution] = field(default=())

    @property
    def has_density(self) -> bool:
        return True

    def __getitem__(self, rows: RowIndex) -> "Corrected":
        picked = torch.arange(len(self))[rows].tolist()
        return Corrected(self.values[:, rows], [self.sources[row] for row in picked])

    def sample(self, draws: int, generator: Generator) -> Tensor:
        if draws <= len(self.values) or not len(self):
            return super().sample(draws, generator)
        return torch.cat([source.sample(draws, generator) for source in self.sources], 1)

    def log_prob(self, y: Tensor) -> Tensor:
        if len(self) == 1:
            return self.sources[0].log_prob(y.flatten(0, -2)).view(y.shape[:-1])
        return torch.cat(
            [self[row : row + 1].log_prob(y[..., row : row + 1, :]) for row in range(len(self))], -1
        )


def proposals_for(draws: int, efficiency: float) -> int:
    return math.ceil(draws * min(_EFFECTIVE_A_DRAW / max(efficiency, 1e-9), _MOST_PROPOSALS_A_DRAW))


def weigh(sampler: Sampler, draws: int, generator: Generator) -> tuple[Weighted, Particles]:
    """Adapt the sampler, then draw enough particles for this many draws."""
    sampler, particles = sampler.adapted(int(np.clip(2 * draws, 1000, 8000)), generator)
    if (more := proposals_for(draws, particles.efficiency) - len(particles.theta)) > draws / 4:
        extra = sampler.draw(more, generator)
        particles = Particles(*(torch.cat(pair) for pair in zip(particles, extra, strict=True)))
    log_normaliser = float(particles.log_weights.logsumexp(0)) - math.log(len(particles.theta))
    return Weighted(sampler, log_normaliser, particles.efficiency), particles
