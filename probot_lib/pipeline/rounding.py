"""A posterior's statistics as text, to the precision that its width supports."""

import math
from collections.abc import Mapping

LABELS = {"mean": "Mean", "sd": "SD", "q05": "5%", "q50": "Median", "q95": "95%"}


def rounded(statistics: Mapping[str, float | None]) -> dict[str, str]:
    """Keep three digits of each, and more where the sd is small beside it.

    >>> list(rounded({"mean": 365.25636, "sd": 0.0021, "q05": 0.95813, "q50": 28876.3, "q95": None}).values())
    ['365.2564', '0.0021', '0.9581', '28876.3', '']
    """
    return {label: _text(statistics[name], statistics["sd"]) for name, label in LABELS.items()}


def _text(value: float | None, sd: float | None) -> str:
    if value is None:
        return ""
    finer = math.floor(math.log10(abs(value))) - math.floor(math.log10(sd)) if value and sd else 4
    return f"{float(f'{value:.{max(3, finer + 2)}g}'):.15g}"
