"""What is measured on the validation rows after each epoch."""

import math

import torch
from torch import Tensor, nn

from probot_lib.losses.objective import Loss, residual
from probot_lib.predictive.mixture import Mixture
from probot_lib.training.examples import Examples
from probot_lib.training.plan import Plan

_CHUNK_ROWS = 1024
_MOST_SURPRISE = 20  # nats above the median row


@torch.no_grad()
def validate(network: nn.Module, loss: Loss, rows: Examples, plan: Plan) -> tuple[float, dict[str, Tensor]]:
    """The loss of the pooled members, and each member's metrics. Errors are in the targets' own scale."""
    chunks = zip(rows.x.split(_CHUNK_ROWS), rows.y.split(_CHUNK_ROWS), strict=True)
    parts = [_measure(network, loss, x, y) for x, y in chunks]
    losses, errors, sigmas, weights = (torch.cat(values, -1) for values in zip(*parts, strict=True))
    pooled = math.log(len(losses)) - (-losses).logsumexp(0) if plan.is_likelihood else losses.mean(0)
    if plan.is_likelihood:  # one freak row must not decide the best epoch
        pooled = pooled.minimum(pooled.median() + _MOST_SURPRISE + rows.y.shape[1])
    scale = plan.scale.to(errors.device)[:, None]
    usage = rows.average(weights)
    return float(rows.average(pooled)), {
        "val_loss": reported(rows.average(losses), rows, plan),
        "mae": rows.average((errors * scale).abs().sum(1)) / rows.observed,
        "rmse": (rows.average((errors * scale).square().sum(1)) / rows.observed).sqrt(),
        "mean_sigma": rows.average((sigmas * scale).mean(1)),
        "components_used": torch.special.entr(usage).sum(1).exp(),
    }


def reported(losses: Tensor, rows: Examples, plan: Plan) -> Tensor:
    """An NLL in the user's units, or a loss on the mean as a mean over the targets that were observed."""
    if plan.is_likelihood:
        return losses + rows.log_jacobian
    return losses * (rows.y.shape[1] / rows.observed)


def _measure(network: nn.Module, loss: Loss, x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    pred = network(x.T)
    losses = loss(pred, y)
    weights = pred.log_weights.exp() if isinstance(pred, Mixture) else torch.ones_like(losses[:, None])
    return losses, residual(pred, y).mT, pred.moments[1].sqrt().mT, weights
