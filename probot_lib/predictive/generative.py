"""A distribution with an exact density and draws, whose marginals come from draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import torch
from torch import Generator, Tensor
from torch.nn.utils.rnn import pad_sequence

from probot_lib.errors import ProBotError
from probot_lib.predictive.distribution import Distribution, RowIndex
from probot_lib.predictive.draws import Draws

_MARGINAL_DRAWS, _RANK_DRAWS = 1024, 50
_CHUNK = 1024  # keeps the hidden layers in the processor's cache


class Generates(Protocol):
    members: int

    def log_density(self, x: Tensor, y: Tensor) -> Tensor: ...

    def generate(self, x: Tensor, uniform: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Generative(Distribution):
    """shift + scale·z, where z is the equal mixture of the `pool` members of a network."""

    network: Generates
    features: Tensor  # (N, F)
    shift: Tensor  # (N, D)
    scale: Tensor  # (D,)
    pool: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.shift.shape[0], self.shift.shape[1]

    @property
    def row_size(self) -> int:
        return _MARGINAL_DRAWS * self.shape[1]

    def __getitem__(self, rows: RowIndex) -> "Generative":
        return replace(self, features=self.features[rows], shift=self.shift[rows])

    def affine(self, shift: Tensor, scale: Tensor) -> "Generative":
        return replace(self, shift=shift + scale * self.shift, scale=scale * self.scale)

    def members(self) -> list[Distribution]:
        return [replace(self, pool=(member,)) for member in self.pool]

    def log_prob(self, y: Tensor) -> Tensor:
        missing = y.isnan()
        if (missing.any(-1) & ~missing.all(-1)).any():
            raise ProBotError(
                "This head cannot leave out a missing target. Use head='mixture', or complete rows."
            )
        z = ((y - self.shift) / self.scale).nan_to_num(0).clamp(-1e6, 1e6).float()
        each = torch.cat([self.network.log_density(*part) for part in self._for_every_member(z)], 1)
        each = each[list(self.pool)].double()
        log_density = each.logsumexp(0) - math.log(len(self.pool)) - self.scale.log().sum()
        return log_density.view(z.shape[:-1]).masked_fill(missing.all(-1), 0)

    def sample(self, draws: int, generator: Generator) -> Tensor:
        return self._generate(torch.rand(draws, len(self), 2 * self.shape[1] + 1, generator=generator))

    def pit(self, y: Tensor, generator: Generator) -> Tensor:
        return Draws(self.sample(_RANK_DRAWS, generator)).pit(y, generator)

    def cdf(self, y: Tensor) -> Tensor:
        return self._marginals.cdf(y)

    def quantile(self, level: Tensor) -> Tensor:
        return self._marginals.quantile(level)

    def crps(self, y: Tensor) -> Tensor:
        return self._marginals.crps(y)

    def nodes(self) -> Iterator[tuple[Tensor, Tensor]]:
        return self._marginals.nodes()

    @cached_property
    def _marginals(self) -> Draws:
        """All rows share one quasi-random sequence, so a row's answer does not depend on the others."""
        points = torch.quasirandom.SobolEngine(2 * self.shape[1] + 1, scramble=True, seed=0).draw(
            _MARGINAL_DRAWS
        )
        return Draws(self._generate(points[:, None].expand(-1, len(self), -1)))

    def _generate(self, uniform: Tensor) -> Tensor:
        """From (S, N, 2D + 1) uniform numbers, of which the last picks the member that makes the draw."""
        levels, picks = uniform[..., :-1].clamp(1e-7, 1 - 1e-7).flatten(0, 1), uniform[..., -1].flatten()
        maker = torch.tensor(self.pool)[(picks * len(self.pool)).long().clamp(max=len(self.pool) - 1)]
        # The members run as one batch, so shorter queues are filled with -1, which writes to a spare row.
        queues = [(maker == member).nonzero()[:, 0] for member in range(self.network.members)]
        z = levels.new_empty(len(levels) + 1, self.shape[1])
        for draws in pad_sequence(queues, batch_first=True, padding_value=-1).split(_CHUNK, 1):
            z[draws] = self.network.generate(self.features[draws % len(self)].mT, levels[draws].mT).mT
        return self.shift + self.scale * z[:-1].view(*uniform.shape[:2], self.shape[1])

    def _for_every_member(self, values: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Chunks of (..., N, D) values with their rows' features, laid out for the network."""
        rows = torch.arange(len(self)).expand(values.shape[:-1]).flatten()
        for index, part in zip(rows.split(_CHUNK), values.flatten(0, -2).split(_CHUNK), strict=True):
            yield (
                self.features[index].T.expand(self.network.members, -1, -1),
                part.T.expand(self.network.members, -1, -1),
            )
