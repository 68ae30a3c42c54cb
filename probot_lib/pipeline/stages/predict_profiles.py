"""The table and the plots of fitted profiles."""

from pathlib import Path
from typing import cast

from probot_lib.plots.mosaic import save_png
from probot_lib.profiles.collection import PANELS, Profiles
from probot_lib.profiles.export import write_frame
from probot_lib.profiles.file import load_profile

_MOST_FIGURES = 10


def predict_profiles(folder: Path, model: Path, at: list[float] | None, level: float) -> None:
    table = load_profile(model).table(at, level=level)
    for name in ("predictions.csv", "predictions.parquet"):
        write_frame(table, folder / name)


def plot_profiles(folder: Path, model: Path, level: float) -> None:
    fit = cast(Profiles, load_profile(model))
    ids = list(fit)[: _MOST_FIGURES * PANELS]
    for page, start in enumerate(range(0, len(ids), PANELS), 1):
        save_png(fit.plot(ids[start : start + PANELS], level=level), folder / f"profiles_{page:02}.png")
