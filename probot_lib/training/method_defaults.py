"""Defaults that belong to a loss, a head or an epistemic method. They come before those for the size."""

from probot_lib.pairings import DRAWING, LIKELIHOODS, ONE_GAUSSIAN
from probot_lib.settings import ModelSettings
from probot_lib.training.defaults import fill

_DRAWS, _FEWEST_DRAWS = 30, 10


def with_method_defaults(settings: ModelSettings) -> ModelSettings:
    settings = settings.with_head_and_loss()
    method = settings.epistemic
    if form := ONE_GAUSSIAN.get(str(settings.loss)) or ONE_GAUSSIAN.get(str(method)):
        settings = fill(settings, components=1, covariance=form)
    if settings.loss in LIKELIHOODS:
        settings = settings.model_copy(update={"loss": "nll"})
    if method:  # a mean that all members share would hide what they do not know
        settings = fill(settings, mean_first=False, members=5 if method in ("ensemble", "multiswag") else 1)
    if method in DRAWING:  # every draw adds its components to each prediction
        settings = fill(settings, components=3, draws=max(_FEWEST_DRAWS, _DRAWS // (settings.members or 1)))
    if method == "dropout":
        settings = fill(settings, dropout=0.02, widen=True)
    if method in ("bayesian", "ivon"):  # with independent weights, each one adds noise to the fit
        settings = fill(settings, hidden=[32, 32, 32], temperature=0.1)
    if settings.head == "evidential":
        settings = fill(settings, members=1, mean_first=False)
    return settings
