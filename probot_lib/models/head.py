"""What every head has in common."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn

from probot_lib.columns.matching import Array
from probot_lib.models.residual_noise import ResidualNoise
from probot_lib.predictive.distribution import Distribution
from probot_lib.settings import ModelSettings

LOG_SD_RANGE = (-9.0, 7.0)  # keeps float32 densities finite


class Head(nn.Module):
    """Networks, one set for each member, whose outputs are read as a distribution of standardised targets.

    `forward` maps (F, N) or (M, F, N) features to a forecast; dropout acts if it is given a generator.
    A forecast has `mean`, `moments` and what its loss asks for, each with a leading member axis. Unless
    only the mean is fitted, its `pooled()` is the distribution of all members together.
    """

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__()
        self.settings = settings
        self.residual_noise = ResidualNoise(targets, heavy_tails=settings.is_robust)

    def start_from(self, x: Tensor, y: Tensor, jitter: float) -> None:
        """Take what helps from the (N, F) and (N, D) training rows, before the first step."""

    def predict(self, features: Tensor) -> Distribution:
        """For (N, F) features."""
        forecast = self(features.T)
        return (
            self.residual_noise.around(forecast.mean) if self.settings.fits_mean_only else forecast.pooled()
        )

    def tamed(self, pred: Distribution, logged: Sequence[bool]) -> Distribution:
        """Its prediction, with tails that are safe to exponentiate for the targets on a log scale."""
        return pred

    def hidden(self, features: Tensor) -> Tensor:
        """The first member's last hidden layer, (N, H)."""
        network = self.get_submodule("network")
        return network.hidden(features.T.expand(len(network.last), -1, -1))[0].T  # type: ignore

    @torch.no_grad()
    def frozen_points(self, features: Tensor) -> Array:
        """What a linear head sees: that layer, and then the features."""
        return torch.cat([self.hidden(features), features], 1).double().numpy()
