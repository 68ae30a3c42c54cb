"""Posteriors for ArviZ."""

from typing import TYPE_CHECKING, Any

from probot_lib.errors import ProBotError

if TYPE_CHECKING:
    from probot_lib.inference.posterior import Posterior

_ROWS = "observation"


def to_arviz(posterior: "Posterior", draws: int, seed: int | None) -> Any:
    try:
        import arviz
    except ModuleNotFoundError:
        raise ProBotError("Exporting needs ProBot's `arviz` extra: pip install '.[arviz]'.") from None
    if taken := {"chain", "draw", _ROWS} & set(posterior.names):
        raise ProBotError(f"ArviZ needs the name {taken.pop()!r} for a dimension. Rename that parameter.")
    values = posterior.sample(draws, seed)
    data = arviz.from_dict(
        posterior={name: values[None, ..., column] for column, name in enumerate(posterior.names)},
        constant_data={"method": posterior.method, "ess": posterior.ess, "outside": posterior.outside},
        dims={name: [_ROWS] for name in [*posterior.names, "method", "ess", "outside"]},
        posterior_attrs={"inference_library": "probot"},
    )
    return data.isel(**{_ROWS: 0}) if len(posterior) == 1 else data
