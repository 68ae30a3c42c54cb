"""The distribution on the real line that lies beneath a prediction's bounds, logs and constants."""

from collections.abc import Sequence

from probot_lib.predictive.constants import WithConstants
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.warp import Warp
from probot_lib.predictive.warped import Warped


def unwarped(distribution: Distribution) -> tuple[Distribution, Sequence[Warp]]:
    """What `beneath_warps` would change, and the warp of each of its targets."""
    if isinstance(distribution, WithConstants):
        return unwarped(distribution.base)
    if isinstance(distribution, Warped):
        return distribution.base, distribution.warps
    return distribution, [Warp()] * distribution.shape[1]
