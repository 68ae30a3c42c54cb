"""The heads, by the name that the `head` setting gives them."""

from collections.abc import Sequence

from torch import Generator

from probot_lib.models.autoregressive import AutoregressiveMixture, Flow
from probot_lib.models.evidential_head import EvidentialNetwork
from probot_lib.models.head import Head
from probot_lib.models.mixture_head import MixtureNetwork
from probot_lib.models.point_head import AdaptiveNetwork, PointNetwork
from probot_lib.models.quantile_head import QuantileNetwork
from probot_lib.settings import ModelSettings

_HEADS: dict[str | None, type[Head]] = {
    "mixture": MixtureNetwork,
    "autoregressive": AutoregressiveMixture,
    "flow": Flow,
    "quantile": QuantileNetwork,
    "point": PointNetwork,
    "evidential": EvidentialNetwork,
}


def build_head(features: int, targets: int, settings: ModelSettings, generators: Sequence[Generator]) -> Head:
    """Untrained networks, with one generator for each member."""
    kind = AdaptiveNetwork if settings.loss == "adaptive" else _HEADS[settings.head]
    return kind(features, targets, settings, generators)
