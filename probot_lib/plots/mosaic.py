"""Grids of small panels, drawn straight onto a figure: Matplotlib's own axes cost some 20 ms each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import ArrayLike

from probot_lib.plots.scale import Scale

INK, SOFT, RULE, BAND = "#1f2933", "#5f6b7a", "#b8c0ca", "#dfe4ea"
BLUE, PALE_BLUE, ORANGE = "#2468a8", "#9cc3e6", "#dd5a1c"
DPI = 110
_FONTS = ["sans-serif", "Last Resort High-Efficiency"]  # named, so that a missing glyph raises no warning
_TICK = 0.04  # inches, like every length here
_LETTER, _DIGIT = 0.075, 0.065
_LEFT, _BOTTOM, _TOP, _RIGHT = 0.85, 0.5, 0.3, 0.25


class Mosaic:
    """A figure divided into equal cells."""

    def __init__(self, rows: int, columns: int, size: tuple[float, float], gap: tuple[float, float]) -> None:
        self.size, self.gap, self.step = size, gap, np.add(size, gap)
        self.rows = rows
        width, height = self.step * (columns, rows) - gap + (_LEFT + _RIGHT, _BOTTOM + _TOP)
        self.figure = Figure(figsize=(width, height), dpi=DPI, facecolor="white")
        self.figure.set_layout_engine("none")

    @classmethod
    def holding(cls, count: int) -> tuple["Mosaic", list[tuple[int, int]]]:
        """A mosaic with room for `count` labelled panels, and their cells in reading order."""
        columns = count if count <= 3 else min(4, math.ceil(count**0.5))
        size = {1: (4.2, 3.0), 2: (3.4, 2.5), 3: (2.35, 1.7), 4: (1.6, 1.35)}[columns]
        mosaic = cls(math.ceil(count / columns), columns, size, gap=(0.75, 0.75))
        return mosaic, [divmod(index, columns) for index in range(count)]

    def panel(self, row: int, column: int, x: Scale, y: Scale) -> "Panel":
        left, bottom = self.step * (column, self.rows - 1 - row) + (_LEFT, _BOTTOM)
        panel = Panel(self.figure, Bbox.from_bounds(left, bottom, *self.size), x, y, self.gap[0] / 2)
        panel.stroke(panel.box.corners()[[0, 1, 3, 2, 0]].T, RULE)
        return panel


@dataclass(frozen=True)
class Panel:
    """One cell of a mosaic. Its drawing methods take data values."""

    figure: Figure
    box: Bbox
    x: Scale
    y: Scale
    overhang: float = 0  # how far a label may reach past the edge

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1.4, **style: Any) -> None:
        """A line, broken at NaN."""
        line = Line2D(*self._place(x, y), color=colour, linewidth=width, **{"linestyle": "-", **style})
        self._add(line, clip=True)

    def points(self, x: ArrayLike, y: ArrayLike, colour: str, size: float = 2.5) -> None:
        self.line(x, y, colour, linestyle="", marker="o", markersize=size, markeredgewidth=0)

    def guide(self, x: ArrayLike, y: ArrayLike) -> None:
        """The dashed line that a right model follows."""
        self.line(x, y, INK, 0.8, linestyle="--")

    def fill(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, alpha: float = 1) -> None:
        x, low, high = np.broadcast_arrays(x, low, high)
        outline = np.column_stack(self._place(np.r_[x, x[::-1]], np.r_[low, high[::-1]]))
        self._add(Polygon(outline, facecolor=colour, alpha=alpha, linewidth=0), clip=True)

    def bars(self, edges: np.ndarray, heights: np.ndarray) -> None:
        x, y = edges.repeat(2)[1:-1], heights.repeat(2)
        self.fill(x, 0, y, PALE_BLUE)
        self.line(x, y, BLUE, 1)

    def image(self, colours: np.ndarray) -> None:
        """Cover the panel with RGBA cells indexed by (x, y)."""
        image = BboxImage(self._pixels, origin="lower", interpolation="nearest", zorder=0)
        image.set_data(colours.swapaxes(0, 1))
        self.figure.add_artist(image)

    def title(self, text: str, note: str = "", colour: str = SOFT) -> None:
        """A name above the panel, and a note at its right."""
        room = self.box.width - _DIGIT * len(note)
        self._text(self.box.x0, self.box.y1 + 0.06, _fitted(text, room / 1.15), size=10, color=INK)
        self._text(self.box.x1, self.box.y1 + 0.06, note, ha="right", color=colour)

    def key(self, entries: dict[str, str]) -> None:
        """Labels in the colours of their lines, at the top right."""
        for index, (label, colour) in enumerate(entries.items(), 1):
            self._text(self.box.x1 - 0.06, self.box.y1 - 0.16 * index, label, ha="right", color=colour)

    def label(self, y: float, text: str, colour: str) -> None:
        """Text that starts at the left edge, at this height."""
        height = float(self._place(0, y)[1])
        text, backing = _fitted(text, self.box.width * 1.15), {"color": "white", "pad": 0}
        self._text(self.box.x0 + 0.06, height, text, color=colour, bbox=backing)

    def x_axis(self, label: str = "") -> None:
        left, bottom, width, _ = self.box.bounds
        ticks = self.x.ticks(width, _LETTER)
        places = left + width * self.x.fraction(list(ticks))
        self.stroke(segments(places, bottom, places, bottom - _TICK), SOFT)
        for place, text in zip(places, ticks.values(), strict=True):
            reach = _DIGIT * len(text) / 2 - self.overhang + 0.03
            self._text(min(max(place, left + reach), left + width - reach), bottom - 0.17, text, ha="center")
        self._text(left + width / 2, bottom - 0.36, _fitted(label, width), ha="center", size=8.5, color=INK)

    def y_axis(self, label: str = "") -> None:
        left, bottom, _, height = self.box.bounds
        ticks = self.y.ticks(height, 0)
        places = bottom + height * self.y.fraction(list(ticks))
        self.stroke(segments(left, places, left - _TICK, places), SOFT)
        for place, text in zip(places, ticks.values(), strict=True):
            self._text(left - 0.07, place - 0.035, text, ha="right")
        indent = min(0.18 + _DIGIT * max(map(len, ticks.values()), default=0), _LEFT - 0.14)
        upright = {"rotation": 90, "rotation_mode": "anchor", "ha": "center", "size": 8.5, "color": INK}
        self._text(left - indent, bottom + height / 2, _fitted(label, height), **upright)

    def stroke(self, inches: Sequence[np.ndarray] | np.ndarray, colour: str) -> None:
        """A thin line that is placed in inches and may leave the panel."""
        self._add(Line2D(inches[0], inches[1], color=colour, linewidth=0.7, linestyle="-"), clip=False)

    @property
    def _pixels(self) -> TransformedBbox:
        return TransformedBbox(self.box, self.figure.dpi_scale_trans)

    def _place(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        left, bottom, width, height = self.box.bounds
        return left + width * self.x.fraction(x), bottom + height * self.y.fraction(y)

    def _add(self, artist: Artist, *, clip: bool) -> None:
        artist.set_transform(self.figure.dpi_scale_trans)
        artist.set_clip_box(self._pixels if clip else None)
        self.figure.add_artist(artist)

    def _text(self, x: float, y: float, text: str, **style: Any) -> None:
        if text:
            style = {"family": _FONTS, "size": 7.5, "color": SOFT, **style}
            style |= {"parse_math": False, "usetex": False, "transform": self.figure.dpi_scale_trans}
            self.figure.text(x, y, text, **style)


def save_png(figure: Figure, path: Path) -> None:
    # Not savefig, which follows the user's global settings.
    FigureCanvasAgg(figure).print_png(path, pil_kwargs={"compress_level": 3})


def segments(x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike) -> np.ndarray:
    """The x and y of one broken line that draws many separate segments."""
    ends = np.broadcast_arrays(x0, x1, np.nan, y0, y1, np.nan)
    return np.reshape(ends, (2, 3, -1)).swapaxes(1, 2).reshape(2, -1)


def _fitted(text: str, room: float) -> str:
    """Shorten in the middle, since names that are alike mostly differ at one end."""
    text, letters = " ".join(text.split()), max(6, int(room / _LETTER))
    return text if len(text) <= letters else f"{text[: letters // 2]}…{text[1 - letters // 2 :]}"
