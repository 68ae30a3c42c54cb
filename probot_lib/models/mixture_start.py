"""Where a mixture head starts from. Rows are standardised: (N, F) features and (N, D) targets."""

import torch
from torch import Generator, Tensor


def starting_outputs(components: int, sizes: list[int], generator: Generator, *, low_rank: bool) -> Tensor:
    """Components start apart, or they would stay alike. `sizes` cut one component's outputs into parts."""
    bias = torch.randn(components, sum(sizes), generator=generator)
    logits, means, log_sd, extra = bias.split(sizes, 1)
    logits.zero_()
    means.mul_(0.5 * (components > 1))
    log_sd.zero_()
    extra.mul_(0.1 * low_rank)
    return bias.flatten()


def whitening_basis(y: Tensor, jitter: float) -> Tensor:
    """The basis in which the jittered targets are uncorrelated, (D, D)."""
    return torch.linalg.cholesky(y.T @ y / len(y) + jitter**2 * torch.eye(y.shape[1]))


def widest_log_sd(y: Tensor) -> Tensor:
    """(D, 1). On a log scale, a component far wider than the data would have an absurd mean."""
    return ((y.amax(0) - y.amin(0)) / 4).clamp(min=1.5).log()[:, None]


def starting_factors(x: Tensor, y: Tensor, rank: int) -> Tensor:
    """A low-rank component's log sds and loadings, from the residuals of a linear fit.

    Among many targets, a factor's size has too faint a gradient to be learnt from a random start.
    """
    residuals = y - x @ torch.linalg.lstsq(x, y, driver="gelsd").solution
    variances, directions = torch.linalg.eigh(residuals.T @ residuals / len(y))
    loadings = (directions * (variances - variances[0]).sqrt())[:, -rank:].T
    own = (residuals.square().mean(0) - loadings.square().sum(0)).clamp(min=0.01)
    return torch.cat([own.log() / 2, loadings.flatten()])
