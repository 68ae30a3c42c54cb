"""Heads that model each target given the inputs and the earlier targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import torch
from torch import Generator, Tensor, nn

from probot_lib.models.head import LOG_SD_RANGE, Head
from probot_lib.models.network import Network
from probot_lib.predictive.covariance import HALF_LOG_2PI, Diagonal
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.generative import Generative
from probot_lib.predictive.mixture import Mixture
from probot_lib.settings import ModelSettings

_SPLINE_BINS, _SPLINE_LAYERS = 8, 3
_VALIDATION_DRAWS = 8


class Conditioner(nn.Module):
    """One network for all targets. It sees the inputs, the earlier targets, and which target is asked for."""

    def __init__(
        self,
        features: int,
        targets: int,
        bias: Tensor,
        settings: ModelSettings,
        generators: Sequence[Generator],
    ) -> None:
        super().__init__()
        self.network = Network(features + 2 * targets, bias, settings, generators)

    def forward(self, x: Tensor, y: Tensor, asked: slice, generator: Generator | None = None) -> Tensor:
        """From (M, F, N) inputs and (M, D, N) targets, the (M, P, A, N) outputs of the A asked targets."""
        marker = torch.eye(y.shape[1], device=y.device)
        earlier = marker.new_ones(marker.shape).triu(1)[:, asked, None] * y.unsqueeze(2)
        parts = [
            x.unsqueeze(2).expand(-1, -1, earlier.shape[2], -1),
            earlier,
            marker[:, asked, None].expand_as(earlier),
        ]
        return self.network(torch.cat(parts, 1).flatten(2), generator).unflatten(2, earlier.shape[2:])


class GenerativeHead(Head):
    """A head with a density and draws, but no closed form for its marginals."""

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__(features, targets, settings, generators)
        self.members, self.targets = len(generators), targets

    def forward(self, x: Tensor, generator: Generator | None = None) -> "GenerativeForecast":
        return GenerativeForecast(self, x.expand(self.members, -1, -1), generator)

    def log_density(self, x: Tensor, y: Tensor, generator: Generator | None = None) -> Tensor:
        """(M, N), for (M, F, N) inputs and (M, D, N) targets."""
        raise NotImplementedError

    def generate(self, x: Tensor, uniform: Tensor) -> Tensor:
        """(M, D, N) targets from (M, 2D, N) uniform numbers."""
        raise NotImplementedError

    def hidden(self, features: Tensor) -> Tensor:
        network = next(module for module in self.modules() if isinstance(module, Network))
        padded = nn.functional.pad(features, (0, 2 * self.targets))
        return network.hidden(padded.T.expand(self.members, -1, -1))[0].T


class AutoregressiveMixture(GenerativeHead):
    """A one-dimensional Gaussian mixture for each target in turn."""

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__(features, targets, settings, generators)
        bias = torch.zeros(len(generators), 3, settings.components or 1)
        bias[:, 1] = torch.special.ndtri((torch.arange(bias.shape[2]) + 0.5) / bias.shape[2]) * 0.7
        self.conditioner = Conditioner(features, targets, bias.flatten(1), settings, generators)

    def _conditionals(
        self, x: Tensor, y: Tensor, asked: slice, generator: Generator | None = None
    ) -> Mixture:
        logits, means, log_sd = self.conditioner(x, y, asked, generator).flatten(2).chunk(3, 1)
        covariance = Diagonal(log_sd.clamp(*LOG_SD_RANGE).unsqueeze(2))
        return Mixture(logits.log_softmax(1), means.unsqueeze(2), covariance)

    def log_density(self, x: Tensor, y: Tensor, generator: Generator | None = None) -> Tensor:
        conditionals = self._conditionals(x, y, slice(None), generator)
        return conditionals.log_prob(y.flatten(1)[..., None]).view(y.shape).sum(1)

    def generate(self, x: Tensor, uniform: Tensor) -> Tensor:
        y, (choices, levels) = x.new_zeros(self.members, self.targets, x.shape[2]), uniform.chunk(2, 1)
        for d in range(self.targets):
            mixture = self._conditionals(x, y, slice(d, d + 1))
            component = (mixture.weights[:, :-1].cumsum(1) < choices[:, d, None, None]).sum(1, keepdim=True)
            mean, sd = (
                values.gather(1, component)[:, 0, 0] for values in (mixture.means, mixture.covariance.sd)
            )
            y[:, d] = mean + sd * torch.special.ndtri(levels[:, d])
        return y


class Flow(GenerativeHead):
    """A neural spline flow: zuko's splines, with the targets' order reversed between layers."""

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__(features, targets, settings, generators)
        bias = torch.zeros(len(generators), 3 * _SPLINE_BINS + 1)
        self.layers = nn.ModuleList(
            Conditioner(features, targets, bias, settings, generators) for _ in range(_SPLINE_LAYERS)
        )

    def log_density(self, x: Tensor, y: Tensor, generator: Generator | None = None) -> Tensor:
        log_slope = torch.zeros_like(y)
        for layer in self.layers:
            shift, log_scale, spline = _transform(layer(x, y, slice(None), generator))
            # The shift and scale come first, so that the spline's range follows the data.
            y, spline_slope = spline.call_and_ladj((y - shift) * (-log_scale).exp())
            y, log_slope = y.flip(1), log_slope + spline_slope - log_scale
        return (log_slope - y.square() / 2 - HALF_LOG_2PI).sum(1)

    def generate(self, x: Tensor, uniform: Tensor) -> Tensor:
        y = torch.special.ndtri(uniform[:, : self.targets])
        for layer in reversed(self.layers):
            y = y.flip(1)
            for asked in (slice(d, d + 1) for d in range(self.targets)):
                shift, log_scale, spline = _transform(layer(x, y, asked))
                y[:, asked] = shift + log_scale.exp() * spline.inv(y[:, asked])
        return y


def _transform(outputs: Tensor) -> tuple[Tensor, Tensor, Any]:
    knots = outputs[:, 2:].movedim(1, -1).split(_SPLINE_BINS, -1)
    return outputs[:, 0], outputs[:, 1].clamp(-7, 7), _spline_class()(*knots)


@cache
def _spline_class() -> Any:
    """Importing zuko switches off torch's argument checks for everyone, so they are put back."""
    base = torch.distributions.Distribution
    checks, constraints = base._validate_args, base.arg_constraints
    from zuko.transforms import MonotonicRQSTransform

    base._validate_args, base.arg_constraints = checks, constraints  # type: ignore
    return MonotonicRQSTransform


@dataclass(frozen=True)
class GenerativeForecast:
    head: GenerativeHead
    x: Tensor  # (M, F, N)
    generator: Generator | None

    def log_prob(self, y: Tensor) -> Tensor:
        return self.head.log_density(self.x, y.mT.expand(len(self.x), -1, -1), self.generator)

    @property
    def mean(self) -> Tensor:
        return self.moments[0]

    @cached_property
    def moments(self) -> tuple[Tensor, Tensor]:
        """Rough ones, for the history."""
        shape = (len(self.x), 2 * self.head.targets, _VALIDATION_DRAWS * self.x.shape[2])
        uniform = torch.rand(shape, generator=torch.Generator().manual_seed(0)).clamp(min=math.exp(-16))
        draws = self.head.generate(self.x.repeat(1, 1, _VALIDATION_DRAWS), uniform.to(self.x.device))
        draws = draws.unflatten(2, (_VALIDATION_DRAWS, -1))
        return draws.mean(2).mT, draws.var(2).mT

    def pooled(self) -> Distribution:
        scale = torch.ones(self.head.targets, dtype=torch.float64)
        return Generative(
            self.head, self.x[0].T, 0 * scale.expand(self.x.shape[2], -1), scale, tuple(range(len(self.x)))
        )
