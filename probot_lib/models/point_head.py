"""Heads that predict only a centre."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from probot_lib.models.head import Head
from probot_lib.models.network import Network
from probot_lib.predictive.covariance import Diagonal
from probot_lib.predictive.mixture import Mixture
from probot_lib.settings import ModelSettings

_PACE = 8


class PointNetwork(Head):
    """A network that predicts only the mean."""

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__(features, targets, settings, generators)
        self.network = Network(features, torch.zeros(len(generators), targets), settings, generators)

    def forward(self, x: Tensor, generator: Generator | None = None) -> Mixture:
        means = self.network(x, generator).unsqueeze(1)
        return Mixture(torch.zeros_like(means[:, :, 0]), means, Diagonal(torch.zeros_like(means)))


@dataclass(frozen=True)
class AdaptiveForecast:
    mean: Tensor  # (M, N, D)
    alpha: Tensor  # (M, 1, D)
    c: Tensor

    @property
    def moments(self) -> tuple[Tensor, Tensor]:
        """c stands in for the sd, which heavy tails may not have."""
        return self.mean, self.c.square().expand_as(self.mean)


class AdaptiveNetwork(Head):
    """Beside the centre, learns the shape α and the scale c of Barron's loss for each target, both from 1."""

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__(features, targets, settings, generators)
        self.network = Network(features, torch.zeros(len(generators), targets), settings, generators)
        self.shape_and_scale = nn.Parameter(torch.zeros(len(generators), 2 * targets, 1))

    def forward(self, x: Tensor, generator: Generator | None = None) -> AdaptiveForecast:
        # Steps are about the learning rate in size, and c may have decades to fall in a few hundred of them.
        alpha, c = (_PACE * self.shape_and_scale.mT).chunk(2, -1)
        c = functional.softplus(c + math.log(math.e - 1)) + 1e-5
        return AdaptiveForecast(self.network(x, generator).mT, 2 * alpha.sigmoid(), c)
