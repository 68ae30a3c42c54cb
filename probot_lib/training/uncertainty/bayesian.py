"""A Bayesian network with independent normal weights and a N(0, 1) prior (Blundell et al. 2015)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from probot_lib.training.optimiser import Optimiser
from probot_lib.training.uncertainty.source import Weights, normal_like

_STARTING_SD = 0.01
_LOG_SD_PACE = 10  # times the means' rate, since a log sd has whole units to travel


def kl_from_prior(mean: Tensor, log_sd: Tensor) -> Tensor:
    return (((2 * log_sd).exp() + mean.square() - 1) / 2 - log_sd).sum()


class WeightNoise(nn.Module):
    """What random weights add to a layer's outputs, drawn anew for each row (local reparameterisation)."""

    def __init__(self, means: Sequence[Tensor], sd: float) -> None:
        super().__init__()
        self.log_sds = nn.ParameterList(torch.full_like(mean, math.log(sd)) for mean in means)

    def forward(self, depth: int, x: Tensor, generator: Generator) -> Tensor:
        variance = (2 * self.log_sds[depth]).exp() @ functional.pad(x.square(), (0, 0, 0, 1), value=1.0)
        return variance.sqrt() * normal_like(variance, generator)


class BayesByBackprop:
    """Gives a head's network weight noise, and minimises the mean NLL + KL / `rows`.

    Args:
        care: Below 1 for a sharp fit, whose noise must start smaller and whose means get a lower rate.
    """

    def __init__(self, head: nn.Module, rows: float, *, rotate: bool, care: float = 1) -> None:
        network: Any = head.get_submodule("network")
        means, names = [*network.layers, network.last], {id(w): name for name, w in head.named_parameters()}
        network.noise = WeightNoise(means, care * _STARTING_SD)
        self.pace = _LOG_SD_PACE / care
        self.means = {names[id(mean)]: mean for mean in means}
        self.log_sds, self.rows, self.steps = list(network.noise.log_sds), rows, 0
        self.order = [id(weights) for weights in head.parameters()]  # that of the loop's gradients
        self.optimisers = [Optimiser(means, rotate=rotate), Optimiser(self.log_sds, rotate=False)]

    def step(self, gradients: Sequence[Tensor], rate: float, weight_decay: float) -> None:
        """The prior is the weight decay, so that of the loop is not used."""
        self.steps += 1
        of_nll, means = dict(zip(self.order, gradients, strict=True)), list(self.means.values())
        both = [*means, *self.log_sds]
        of_kl = torch.autograd.grad(torch.stack(list(map(kl_from_prior, means, self.log_sds))).sum(), both)
        whole = [of_nll[id(weights)] + kl / self.rows for weights, kl in zip(both, of_kl, strict=True)]
        self.optimisers[0].step(whole[: len(means)], rate, 0)
        self.optimisers[1].step(whole[len(means) :], self.pace * rate, 0)

    def centre(self) -> Weights:
        return self.means

    def deviation(self, generator: Generator) -> Weights:
        pairs = zip(self.means, self.log_sds, strict=True)
        return {name: log_sd.exp() * normal_like(log_sd, generator) for name, log_sd in pairs}

    def state(self) -> dict[str, Any]:
        return {"steps": self.steps, "optimisers": [optimiser.state() for optimiser in self.optimisers]}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        for optimiser, own in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.restore(own)
