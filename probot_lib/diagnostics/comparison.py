"""The inner loops of TARP: draws for a chunk of rows, compared with the truths and then dropped.

Arguments are (N, D). `truth` is in the user's units, and `weights` standardise it, with 0 for a target that
is left out. `directions`, and `away` (from each reference point to its truth), are standardised. For a draw
at offset e from the truth, the squared distance grows by |e + a|² - |a|² = e·(e + 2a), a form that keeps
its precision however thin the prediction is.
"""

import numpy as np
import torch
from torch import Generator, Tensor

from probot_lib.predictive.covariance import Full
from probot_lib.predictive.distribution import Distribution
from probot_lib.predictive.draws import distinct_draws
from probot_lib.predictive.mixture import Mixture

SIDE_DRAWS = 32
_DRAWS_PER_SHARER = 64


def drawn_ranks(
    part: Distribution,
    truth: Tensor,
    weights: Tensor,
    away: Tensor,
    directions: Tensor,
    *,
    samples: int,
    generator: Generator,
) -> Tensor:
    """The ranks by projection and by distance, (N, 2), for any distribution."""
    draws = distinct_draws(part, samples, generator)
    along, farther = torch.zeros(2, len(truth), len(draws), dtype=draws.dtype)
    columns = (values.T[..., None] for values in (truth, weights, directions, 2 * away))
    for target, origin, weight, direction, lever in zip(draws.permute(2, 1, 0), *columns, strict=True):
        offset = (target - origin).mul_(weight)
        along.addcmul_(offset, direction)
        farther.addcmul_(offset, offset + lever)
    return torch.column_stack([_rank_of_zero(values, generator) for values in (along, farther)])


def suits_quadratic_form(part: Distribution) -> bool:
    """Whether `quadratic_ranks` applies and is quicker: its cost grows with K·D², that of a draw with D²."""
    if not (isinstance(part, Mixture) and isinstance(part.covariance, Full)):
        return False
    return len(part.means) * part.shape[1] <= 400 and part.shape[1] <= 20


def quadratic_ranks(
    part: Mixture, truth: Tensor, weights: Tensor, away: Tensor, *, samples: int, generator: Generator
) -> Tensor:
    """The ranks by distance, (N, 1), for a full-covariance mixture, without forming its draws.

    A draw's offset is linear in z = (1, normal noise), so e·(e + 2a) is a quadratic form in z, and one matrix
    product gives it for every component of a few rows that share their noise. Each rank stays exactly
    uniform. With S/64 rows to a group, sharing adds at most 1/64 to the variance of any mean over rows.
    """
    maps = torch.cat([(part.means - truth.T)[:, :, None], part.covariance.factor], 2)  # type: ignore[attr-defined]
    maps = (maps * weights.T[:, None]).permute(3, 0, 1, 2).contiguous()  # (N, K, D, 1 + D)
    shifted = maps.clone()
    shifted[..., 0] += 2 * away[:, None]
    forms = (maps.mT @ shifted).flatten(2).float()
    components = _sorted_components(part, samples, generator)
    group, farther = max(1, samples // _DRAWS_PER_SHARER), []
    for form, component in zip(forms.split(group), components.split(group), strict=True):
        z = torch.randn(maps.shape[-1], samples, generator=generator, dtype=torch.float32)
        z[0] = 1
        farther.append((form @ (z * z[:, None]).flatten(0, 1)).gather(1, component[:, None]))
    return _rank_of_zero(torch.cat(farther), generator)


def sides(part: Distribution, truth: Tensor, *, generator: Generator) -> Tensor:
    """+1 or -1 for the side of the prediction that the truth lies on, and one draw: (2, N, D)."""
    draws = distinct_draws(part, SIDE_DRAWS, generator)
    # The first draw has no part in the centre, so it is exchangeable with the truth.
    return torch.where(torch.stack([truth, draws[0]]) > draws[1:].mean(0), 1.0, -1.0)


def _sorted_components(part: Mixture, samples: int, generator: Generator) -> Tensor:
    """The component of each draw, (N, S). A rank ignores their order, and counts are far quicker to draw."""
    rng = np.random.default_rng(int(torch.randint(2**62, (), generator=generator)))
    weights = part.weights[:, 0].T.numpy()
    counts = rng.multinomial(samples, weights / weights.sum(1, keepdims=True))
    return torch.from_numpy(np.indices(counts.shape)[1].repeat(counts.ravel()).reshape(-1, samples))


def _rank_of_zero(values: Tensor, generator: Generator) -> Tensor:
    """The rank of 0 within each row, spread evenly over its step and its ties: uniform for any row length."""
    signs = values.sign()
    balance, untied = signs.sum(-1).double(), signs.abs_().sum(-1).double()
    below, ties = (untied - balance) / 2, values.shape[-1] - untied
    uniform = torch.rand(below.shape, generator=generator, dtype=torch.float64)
    return (below + uniform * (ties + 1)) / (values.shape[-1] + 1)
