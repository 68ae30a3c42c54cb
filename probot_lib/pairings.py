"""The names of the methods, and which of them go together. See docs/choosing.md. Imports no torch."""

from collections.abc import Iterator
from typing import Any, Literal

HeadName = Literal["auto", "mixture", "autoregressive", "flow", "quantile", "point", "evidential"]
LossName = Literal[
    "nll", "gaussian", "multivariate-gaussian", "beta-nll", "pinball", "evidential",
    "mse", "mae", "mape", "huber", "cauchy", "tukey", "barron", "adaptive",
]  # fmt: skip
EpistemicName = Literal["ensemble", "dropout", "bayesian", "swag", "multiswag", "laplace", "ivon"]

OTHER_NAMES = {
    "gaussian-nll": "gaussian",
    "multivariate-gaussian-nll": "multivariate-gaussian",
    "adaptive-robust": "adaptive",
    "mc-dropout": "dropout",
    "bnn": "bayesian",
    "multi-swag": "multiswag",
}

ROBUST_LOSSES = ("huber", "cauchy", "tukey", "barron", "adaptive")
MEAN_LOSSES = ("mse", "mae", "mape", *ROBUST_LOSSES)
LIKELIHOODS = ("nll", "gaussian", "multivariate-gaussian")
# A loss goes to the first head that lists it, and a head takes the first loss in its list.
LOSSES_OF_HEAD: dict[str, tuple[str, ...]] = {
    "point": MEAN_LOSSES,
    "mixture": (*LIKELIHOODS, "beta-nll", *(loss for loss in MEAN_LOSSES if loss != "adaptive")),
    "autoregressive": ("nll",),
    "flow": ("nll",),
    "quantile": ("pinball",),
    "evidential": ("evidential", "nll"),
    "auto": ("nll",),
}
# The losses and epistemic methods that are defined for one Gaussian, and its covariance.
ONE_GAUSSIAN = {
    "gaussian": "diagonal",
    "multivariate-gaussian": "full",
    "beta-nll": "diagonal",
    "laplace": "diagonal",
}
DRAWING = ("dropout", "bayesian", "swag", "multiswag", "laplace", "ivon")
_DRAWING_HEADS = ("mixture", "point")
_LOSSES_OF_POSTERIOR = {
    "bayesian": LIKELIHOODS,
    "ivon": LIKELIHOODS,
    "laplace": ("nll", "gaussian", "beta-nll", "mse"),
}


def head_and_loss(head: str | None, loss: str | None) -> tuple[str, str]:
    """Fill in whichever of the two is not chosen, to suit the other."""
    head = head or next(name for name, losses in LOSSES_OF_HEAD.items() if (loss or "nll") in losses)
    return head, loss or LOSSES_OF_HEAD[head][0]


def conflicts(settings: Any) -> Iterator[str]:
    """Why these model settings cannot be trained, each reason with its remedy."""
    head, loss = head_and_loss(settings.head, settings.loss)
    if loss not in LOSSES_OF_HEAD[head]:
        yield f"head {head!r} cannot train on loss {loss!r}. Use {_either(LOSSES_OF_HEAD[head])}."
    if settings.blend and head in ("auto", "autoregressive", "flow"):
        yield f"head {head!r} has no exact mean to blend the MSE of. Use head 'mixture'."
    if settings.epistemic:
        yield from _epistemic_conflicts(settings, settings.epistemic, head, loss)
    for key, name in (("loss", loss), ("epistemic", settings.epistemic)):
        form = ONE_GAUSSIAN.get(name) if head == "mixture" else None
        if form and (settings.components or 1) > 1:
            yield f"{key} {name!r} is for one Gaussian, not {settings.components}. Set `components` to 1."
        if form and settings.covariance and (settings.covariance == "diagonal") != (form == "diagonal"):
            yield f"{key} {name!r} cannot take covariance {settings.covariance!r}. Use {form!r}."
    for key, methods in {"draws": DRAWING, "spread": DRAWING, "temperature": ("bayesian", "ivon")}.items():
        if getattr(settings, key) and settings.epistemic not in methods:
            yield f"`{key}` does nothing unless `epistemic` is {_either(methods)}. Set that, or leave it out."


def _epistemic_conflicts(settings: Any, method: str, head: str, loss: str) -> Iterator[str]:
    if head == "quantile":
        yield "head 'quantile' averages its members, so it has no epistemic part. Use head 'mixture'."
    if method in DRAWING and head not in _DRAWING_HEADS:
        yield f"epistemic {method!r} needs head {_either(_DRAWING_HEADS)}. With {head!r}, use 'ensemble'."
    if (losses := _LOSSES_OF_POSTERIOR.get(method)) and (loss not in losses or settings.blend):
        yield (
            f"epistemic {method!r} needs a likelihood that it can follow: {_either(losses)}, with no blend. "
            "With another loss, use 'ensemble', 'dropout' or 'swag'."
        )
    if method in ("ensemble", "multiswag") and settings.members == 1:
        yield f"epistemic {method!r} needs at least 2 members. Raise `members`, or leave it out."
    if method == "dropout" and settings.dropout == 0:
        yield "epistemic 'dropout' needs `dropout` above 0. Raise it, or leave it out."


def _either(names: tuple[str, ...]) -> str:
    return " or ".join(filter(None, [", ".join(map(repr, names[:-1])), repr(names[-1])]))
