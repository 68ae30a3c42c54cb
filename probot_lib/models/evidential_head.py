"""The evidential head: one network predicts a distribution over each target's mean and variance."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from torch.nn import functional

from probot_lib.models.head import Head
from probot_lib.models.network import Network
from probot_lib.predictive.student import StudentT
from probot_lib.settings import ModelSettings

_START = torch.tensor([0.0, 2.0, 4.0, 2.0])  # γ, ν, α and ln β, for a scale near the targets' sd
_LOG_BETA_RANGE = (-18.0, 14.0)


@dataclass(frozen=True)
class EvidentialForecast:
    student: StudentT

    @property
    def mean(self) -> Tensor:
        return self.student.gamma

    @property
    def moments(self) -> tuple[Tensor, Tensor]:
        return self.mean, self.student.aleatoric + self.student.epistemic

    @property
    def evidence(self) -> Tensor:
        return 2 * self.student.nu + self.student.alpha

    def log_prob(self, y: Tensor) -> Tensor:
        return self.student.member_log_probs(y)

    def pooled(self) -> StudentT:
        return self.student.map(lambda values: values.to("cpu", torch.float64))


class EvidentialNetwork(Head):
    """β is on a log scale, like every width here: a floor under it would be one under the noise."""

    def __init__(
        self, features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        super().__init__(features, targets, settings, generators)
        bias = _START.repeat_interleave(targets).expand(len(generators), -1)
        self.network = Network(features, bias, settings, generators)

    def forward(self, x: Tensor, generator: Generator | None = None) -> EvidentialForecast:
        gamma, nu, alpha, log_beta = self.network(x, generator).mT.chunk(4, -1)
        nu, alpha = functional.softplus(nu) + 0.01, functional.softplus(alpha) + 1.01
        return EvidentialForecast(StudentT(gamma, nu, alpha, log_beta.clamp(*_LOG_BETA_RANGE).exp()))
