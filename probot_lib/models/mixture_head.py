"""The Gaussian mixture head."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Generator, Tensor
from torch.nn import functional

from probot_lib.models.head import LOG_SD_RANGE, Head
from probot_lib.models.mixture_start import starting_factors, starting_outputs, whitening_basis, widest_log_sd
from probot_lib.models.network import Network
from probot_lib.models.widening import widened, with_outlier_component
from probot_lib.predictive.covariance import Covariance, Diagonal, Full, LowRank, lower_pairs
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.mixture import Mixture
from probot_lib.settings import ModelSettings

_STARTING_ROWS = 20_000


class MixtureNetwork(Head):
    """A mixture density network for each member."""

    basis: Tensor
    widest: Tensor  # the largest log sd of each target
    widening: Tensor

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__(features, targets, settings, generators)
        self.components, self.floor = settings.components or 1, settings.variance_floor
        self.form, extra = _covariance_form(targets, settings)
        self.sizes = [1, targets, targets, extra]
        start = partial(starting_outputs, self.components, self.sizes, low_rank=self.form is LowRank)
        self.network = Network(features, torch.stack(list(map(start, generators))), settings, generators)
        self.whitens = bool(settings.mean_first) and self.form is Full
        self.register_buffer("basis", torch.eye(targets))
        self.register_buffer("widest", torch.full((targets, 1), LOG_SD_RANGE[1]))
        self.register_buffer("widening", torch.ones((), dtype=torch.float64))

    def forward(self, x: Tensor, generator: Generator | None = None) -> Mixture:
        outputs = self.network(x, generator).unflatten(1, (self.components, -1))
        logits, means, log_sd, extra = outputs.split(self.sizes, 2)
        # A clamp, written with the operations whose gradients are several times quicker.
        log_sd = functional.threshold(log_sd, LOG_SD_RANGE[0], LOG_SD_RANGE[0])
        log_sd = self.widest - (self.widest - log_sd).relu_()
        if self.whitens:
            means, log_sd, extra = self._unwhiten(means, log_sd, extra)
        elif self.form is Full:
            extra = self._slopes(log_sd, extra)
        if self.floor:
            log_sd = ((2 * log_sd).exp() + self.floor).log() / 2
        covariance = Diagonal(log_sd) if self.form is Diagonal else self.form(log_sd, extra)  # type: ignore[call-arg]
        mixture = Mixture(logits[:, :, 0].log_softmax(1), means, covariance)
        share = self.settings.outlier_share
        return with_outlier_component(mixture, share) if share and generator is None else mixture

    def predict(self, features: Tensor) -> Distribution:
        pooled = super().predict(features)
        return pooled if self.widening == 1 else widened(pooled, self.widening)

    def tamed(self, pred: Distribution, logged: Sequence[bool]) -> Distribution:
        """`forward` limits a target's own noise, but slopes, factors and widening all add to that."""
        if not any(logged) or not isinstance(pred, Mixture):
            return pred
        limits = self.widest.exp().where(torch.tensor(logged)[:, None], math.inf)
        return replace(pred, covariance=pred.covariance.scaled((limits / pred.covariance.sd).clamp(max=1)))

    @torch.no_grad()
    def start_from(self, x: Tensor, y: Tensor, jitter: float) -> None:
        x, y = x[:_STARTING_ROWS].cpu().double(), y[:_STARTING_ROWS].cpu().nan_to_num(0).double()
        if self.whitens:
            self.basis.copy_(whitening_basis(y, jitter))
        else:
            self.widest.copy_(widest_log_sd(y))
        if self.form is LowRank and not self.floor:
            factors = starting_factors(x, y.clamp(-10, 10), self.sizes[3] // y.shape[1])
            bias = self.network.last[..., -1].unflatten(1, (self.components, -1))
            bias[..., -len(factors) :] = factors.to(bias)

    def _slopes(self, log_sd: Tensor, outputs: Tensor) -> Tensor:
        """The bias is a slope as it stands; what varies with the inputs is in units of the two own sds.

        So a steady correlation is easy to learn while the widths change, and so is a nearly exact relation.
        """
        later, earlier = torch.eye(log_sd.shape[2]).to(log_sd)[lower_pairs(log_sd.shape[2], log_sd.device)]
        ratios = ((later - earlier).expand(*log_sd.shape[:2], -1, -1) @ log_sd).exp()
        steady = self.network.last[..., -1:].unflatten(1, (self.components, -1))[:, :, -self.sizes[3] :]
        return torch.addcmul(steady, outputs - steady, ratios)

    def _unwhiten(self, means: Tensor, log_sd: Tensor, slopes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Read the outputs as a mixture over z, and give that of basis·z.

        Errors of a noise-free mean lie close to a subspace. In the targets' own axes, no component
        could move without leaving it.
        """
        later, earlier = lower_pairs(len(self.basis), means.device)
        diagonal = self.basis.diagonal()[:, None]
        inverse = self.basis.double().inverse().float()
        mixing = (later[:, None] == later) * inverse[earlier][:, earlier].T * diagonal[later]
        start = -(inverse * diagonal)[later, earlier, None]
        slopes = mixing.expand(*slopes.shape[:2], -1, -1) @ slopes + start
        return self.basis.expand(*means.shape[:2], -1, -1) @ means, log_sd + diagonal.log(), slopes


def _covariance_form(targets: int, settings: ModelSettings) -> tuple[type[Covariance], int]:
    """The form, and how many outputs a component needs beyond its means and sds."""
    if settings.covariance == "diagonal" or targets == 1:
        return Diagonal, 0
    if settings.covariance == "low-rank":
        return LowRank, targets * min(targets, settings.rank or math.isqrt(targets))
    if settings.variance_floor:  # a floor under every direction is own noise beneath full-rank factors
        return LowRank, targets * targets
    return Full, targets * (targets - 1) // 2
