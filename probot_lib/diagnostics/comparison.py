"""The inner loop of TARP: draws for a chunk of rows, compared with the truths and then dropped."""

import torch
from torch import Generator, Tensor

from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.draws import Draws

_CENTRE_DRAWS = 64


def compare_draws(
    part: Distribution,
    truth: Tensor,
    weights: Tensor,
    directions: Tensor,
    away: Tensor,
    *,
    samples: int,
    generator: Generator,
) -> Tensor:
    """Rank the truths among draws.

    Args:
        part: N distributions.
        truth: (N, D), in the user's units.
        weights: (N, D), which standardise the targets; 0 leaves one out.
        directions: (N, D), standardised.
        away: (N, D), standardised, from each reference point to its truth.
        samples: Draws a row.
        generator: Makes the draws and breaks ties.

    Returns:
        (N, 2 + 2D): the ranks by projection and by distance, then the sides of the truth and of one draw.
    """
    if isinstance(part, Draws):
        samples = min(samples, len(part.values))  # a repeated draw would bend the ranks
    draws = part.sample(samples, generator)
    along, farther = torch.zeros(2, len(truth), samples, dtype=draws.dtype)
    columns = (values.T[..., None] for values in (truth, weights, directions, 2 * away))
    for target, origin, weight, direction, lever in zip(draws.permute(2, 1, 0), *columns, strict=True):
        # |e + a|² - |a|² = e·(e + 2a) keeps its precision however thin the prediction is.
        offset = (target - origin).mul_(weight)
        along.addcmul_(offset, direction)
        farther.addcmul_(offset, offset + lever)
    ranks = [rank_of_zero(values, generator) for values in (along, farther)]
    return torch.column_stack([*ranks, *_sides(truth, draws)])


def rank_of_zero(values: Tensor, generator: Generator) -> Tensor:
    """The rank of 0 within each row, spread evenly over its step and its ties: uniform for any row length."""
    signs = values.sign()
    balance, untied = signs.sum(-1).double(), signs.abs_().sum(-1).double()
    below, ties = (untied - balance) / 2, values.shape[-1] - untied
    uniform = torch.rand(below.shape, generator=generator, dtype=torch.float64)
    return (below + uniform * (ties + 1)) / (values.shape[-1] + 1)


def _sides(truth: Tensor, draws: Tensor) -> list[Tensor]:
    # The first draw has no part in the centre, so it is exchangeable with the truth.
    centre = draws[1:_CENTRE_DRAWS].mean(0)
    return [torch.where(values > centre, 1.0, -1.0) for values in (truth, draws[0])]
