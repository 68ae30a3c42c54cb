"""The monotone map between a target's own range and the whole real line."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Warp:
    """An optional logarithm, then a stretch that sends each bound to infinity.

    The stretch acts only within a few margins of a bound. Unlike a logit, it leaves the shape of a
    posterior in the interior, and the precision of a noise-free one, as they are.

    Attributes:
        low, high: The bounds, in the user's units.
        margin: The width of the stretch, after any logarithm.
    """

    log: bool = False
    low: float = -math.inf
    high: float = math.inf
    margin: float = 1.0

    @property
    def edges(self) -> list[tuple[float, int]]:
        """Each bound that needs a stretch, after any logarithm, with the direction that leads inside."""
        low, high = self.low, self.high
        if self.log:
            low, high = (math.log(low) if low > 0 else -math.inf), math.log(high)
        return [(edge, inward) for edge, inward in ((low, 1), (high, -1)) if math.isfinite(edge)]

    @property
    def is_identity(self) -> bool:
        return not (self.log or self.edges)

    def stretch(self, y: Tensor) -> Tensor:
        """Map values to the real line; those on or past a bound go to infinity."""
        plain = y.clamp(min=0).log() if self.log else y
        stretched = plain
        for edge, inward in self.edges:
            depth = (inward * (plain - edge) / self.margin).clamp(min=0)
            stretched = stretched + inward * self.margin * (-torch.expm1(-depth)).log()
        return stretched

    def log_slope(self, y: Tensor) -> Tensor:
        """The log derivative of `stretch`."""
        plain = y.log() if self.log else y
        slope = torch.ones_like(y)
        for edge, inward in self.edges:
            slope = slope + 1 / torch.expm1(inward * (plain - edge) / self.margin)
        return slope.log() - plain if self.log else slope.log()

    def restore(self, z: Tensor) -> Tensor:
        """Undo `stretch`."""
        edges = {inward: edge for edge, inward in self.edges}
        plain = z.clamp(edges.get(1), edges.get(-1)) if edges else z
        for inward, edge in edges.items():
            # Single precision is enough for a correction, and the cap keeps exp() from a slow underflow.
            closeness = (z - edge).mul_(1 / self.margin).float().abs_().clamp_(max=80).neg_().exp_()
            plain.add_(closeness.log1p_(), alpha=inward * self.margin)
        y = plain.exp() if self.log else plain
        return y.clamp(self.low, self.high) if self.edges else y

    def step_inside(self, y: Tensor, share: Tensor | float = 0.5) -> Tensor:
        """Move values that lie exactly on a bound a `share` of the way across a thin layer inside it."""
        for _, inward in self.edges:
            bound = self.low if inward > 0 else self.high
            layer = 0.05 * self.margin * (bound if self.log else 1)
            y = torch.where(y == bound, y + inward * layer * share, y)
        return y


def by_target(action: Callable[[Warp, Tensor], Tensor], warps: Sequence[Warp], values: Tensor) -> Tensor:
    """Apply each warp to its own target of (..., D) values. Keeping their layout spares copies."""
    result = torch.empty_like(values)
    for d, warp in enumerate(warps):
        result[..., d] = action(warp, values[..., d])
    return result
