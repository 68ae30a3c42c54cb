"""A head that predicts quantiles directly, trained by the pinball loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from probot_lib.models.head import LOG_SD_RANGE, Head
from probot_lib.models.network import Network
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.recalibrated import Recalibrated
from probot_lib.settings import ModelSettings

LEVELS = torch.tensor(
    [0.005, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.995], dtype=torch.float64
)
_SCORES = torch.special.ndtri(LEVELS).float()


@dataclass(frozen=True)
class QuantileForecast:
    quantiles: Tensor  # (M, D, L, N)

    @property
    def mean(self) -> Tensor:
        """The median stands in for it while training."""
        return self.quantiles[:, :, len(LEVELS) // 2].mT

    @property
    def moments(self) -> tuple[Tensor, Tensor]:
        width = (self.quantiles[:, :, -3] - self.quantiles[:, :, 2]).mT / float(2 * _SCORES[-3])
        return self.mean, width.square()

    def pinball(self, y: Tensor) -> Tensor:
        errors = (y.mT.unsqueeze(-2) - self.quantiles).nan_to_num(0)
        return (errors * (LEVELS.to(errors)[:, None] - (errors < 0).float())).mean((1, 2))

    def pooled(self) -> Distribution:
        return Recalibrated.through(LEVELS, self.quantiles.mean(0).permute(1, 2, 0).double())


class QuantileNetwork(Head):
    """The median, and positive steps away from it, so that quantiles never cross."""

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__(features, targets, settings, generators)
        self.network = Network(
            features, torch.zeros(len(generators), targets * len(LEVELS)), settings, generators
        )

    def forward(self, x: Tensor, generator: Generator | None = None) -> QuantileForecast:
        median, steps = (
            self.network(x, generator).unflatten(1, (-1, len(LEVELS))).split([1, len(LEVELS) - 1], 2)
        )
        heights = (steps.clamp(*LOG_SD_RANGE).exp() * _SCORES.diff().to(x.device)[:, None]).cumsum(2)
        heights = torch.cat([torch.zeros_like(median), heights], 2)
        return QuantileForecast(median + heights - heights[:, :, len(LEVELS) // 2, None])
