"""A Laplace approximation to the last layer of a Gaussian network (after Immer et al. 2023)."""

from typing import Any

import torch
from torch import Generator, Tensor

from probot_lib.models.head import Head
from probot_lib.training.examples import Examples
from probot_lib.training.uncertainty.source import Weights, normal_like

_PRIOR_PRECISION = 1.0
_CHUNK_ROWS = 4096


class LastLayerLaplace:
    """Each output's weights are normal, with the Gauss-Newton matrix plus the prior's as their precision.

    The outputs are means and log sds. A row's Fisher information about those is diagonal, 1/σ² and 2, so
    these blocks are the whole matrix.
    """

    def __init__(self, head: Head, rows: Examples) -> None:
        network: Any = head.get_submodule("network")
        self.last = network.last
        precision = _PRIOR_PRECISION * torch.eye(self.last.shape[2], dtype=torch.float64)
        counts = ~rows.y.isnan() * (1.0 if rows.weights is None else rows.weights[:, None])
        for x, count in zip(rows.x.cpu().split(_CHUNK_ROWS), counts.cpu().split(_CHUNK_ROWS), strict=True):
            inputs = network.last_inputs(x.T.expand(len(self.last), -1, -1))
            basis = torch.cat([inputs, torch.ones_like(inputs[:, :1])], 1).double()
            outputs = _information(head, x, count).double().unbind(1)
            precision = precision + torch.stack([(basis * row[:, None]) @ basis.mT for row in outputs], 1)
        self.root = torch.linalg.cholesky(precision, upper=True)  # (M, P, H, H)

    def centre(self) -> Weights:
        return {"network.last": self.last}

    def deviation(self, generator: Generator) -> Weights:
        noise = normal_like(self.root[..., :1], generator)
        return {"network.last": torch.linalg.solve_triangular(self.root, noise, upper=True)[..., 0].float()}


def _information(head: Head, x: Tensor, counts: Tensor) -> Tensor:
    """Of each row about each output, (M, P, N). `counts` (N, D) is a row's weight where it has the target."""
    forecast = head(x.T)
    counts = counts.T.expand(len(forecast.means), -1, -1)
    if head.settings.head == "point":
        return counts / head.residual_noise.sd.T.square()
    idle_logit = torch.zeros_like(counts[:, :1])
    return torch.cat([idle_logit, counts / forecast.covariance.sd[:, 0].square(), 2 * counts], 1)
