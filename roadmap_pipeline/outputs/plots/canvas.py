"""A map figure for fixes and lines. Fixes are rasterized, so that their number hardly matters."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image, PngImagePlugin

from roadmap_pipeline.compute.authorship import GENERATOR
from roadmap_pipeline.geometry.polylines import Polylines
from roadmap_pipeline.outputs.plots import colours

DPI = 100
BAND_PX = 56
"""The height of the title above the map and of the legend below it."""
WIDTH_PX = 1000
HEIGHT_SHARES = (0.45, 0.9)
"""The least and the greatest ratio of the map's height to its width."""
MARGIN = 1.08
MIN_SPAN_M = 100.0
PALETTE_SIZE = 256
"""A PNG of few colours is a third of the size, and looks the same."""


def png_of(figure: Figure) -> bytes:
    """A figure as a small PNG."""
    canvas, packed = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Software", GENERATOR)
    image = image.quantize(PALETTE_SIZE, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    image.save(packed, "png", pnginfo=metadata)
    return packed.getvalue()


def plain(axes: Axes) -> Axes:
    """The axes without the top and the right of their frame."""
    axes.spines[["top", "right"]].set_visible(False)
    return axes


class Canvas:
    """A figure that fits the points `around`. `zoom` multiplies its resolution."""

    def __init__(self, around: np.ndarray, title: str, subtitle: str, zoom: int = 1) -> None:
        low, high = (around.min(axis=0), around.max(axis=0)) if len(around) else np.zeros((2, 2))
        span_m = np.maximum(high - low, MIN_SPAN_M) * MARGIN
        sheet_px = np.array([WIDTH_PX, round(WIDTH_PX * np.clip(span_m[1] / span_m[0], *HEIGHT_SHARES))])
        self._pixels = sheet_px * zoom
        self._span_m = sheet_px * (span_m / sheet_px).max()
        self._corner = (low + high - self._span_m) / 2
        self._legend: list[Line2D] = []

        height_px = sheet_px[1] + 2 * BAND_PX
        band = BAND_PX / height_px
        self.figure = Figure((WIDTH_PX / DPI, height_px / DPI), dpi=DPI * zoom, facecolor=colours.PAPER)
        self.figure.text(0.015, 1 - 0.45 * band, title, size=13, weight="bold", color=colours.INK)
        self.figure.text(0.015, 1 - 0.85 * band, subtitle, size=10, color=colours.INK)
        self._axes = self.figure.add_axes((0, band, 1, 1 - 2 * band), autoscale_on=False)
        self._axes.set(xlim=(0, self._span_m[0]), ylim=(0, self._span_m[1]))
        self._axes.set_axis_off()

    def fixes(self, xy: np.ndarray, colour: str, label: str = "") -> None:
        """Shade each pixel by the fixes in it. Pixels are larger where fixes are too few to be seen."""
        shape = self._pixels // max(1, round(self._pixels[0] / np.clip(2 * np.sqrt(len(xy)), 330, 1000)))
        cell = np.floor((xy - self._corner) * (shape / self._span_m)).astype(np.int64)
        cell = cell[((cell >= 0) & (cell < shape)).all(axis=1)]
        counts = np.bincount(cell[:, 1] * shape[0] + cell[:, 0], minlength=shape.prod()).reshape(shape[::-1])
        image = np.zeros((*counts.shape, 4), np.uint8)
        image[..., :3] = 255 * np.array(to_rgb(colour))
        image[..., 3] = np.array([0, 130, 175, 215, 255])[np.digitize(counts, [1, 2, 5, 20])]
        extent = (0, self._span_m[0], 0, self._span_m[1])
        self._axes.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="nearest")
        self._name(label, colour, marker="s", linestyle="")

    def dots(self, xy: np.ndarray, colour: str, size: float, label: str = "") -> None:
        style: dict[str, Any] = {"marker": "o", "linestyle": "", "markeredgewidth": 0}
        self._axes.plot(*(xy - self._corner).T, color=colour, markersize=size, **style)
        self._name(label if len(xy) else "", colour, **style)

    def lines(self, lines: Any, colour: str, width: float, label: str = "") -> None:
        """Draw LineStrings as one path with gaps."""
        drawn = Polylines.from_shapely(np.asarray(lines))
        xy = np.insert(drawn.xy - self._corner, drawn.bounds[1:], np.nan, axis=0)
        self._axes.plot(*xy.T, color=colour, linewidth=width, solid_capstyle="round")
        self._name(label if len(drawn) else "", colour, linewidth=2.5)

    def classes(
        self, lines: Any, number: Any, colour_of: Mapping[str, str] | Sequence[str], width: float
    ) -> None:
        """Colour LineStrings by number; the colours repeat. Named colours join the legend."""
        named = (
            colour_of.items() if isinstance(colour_of, Mapping) else [("", colour) for colour in colour_of]
        )
        for place, (label, colour) in enumerate(named):
            self.lines(np.asarray(lines)[np.asarray(number) % len(colour_of) == place], colour, width, label)

    def areas(self, polygons: Any, colour: str, label: str) -> None:
        for polygon in polygons:
            outline = shapely.get_coordinates(polygon.exterior) - self._corner
            self._axes.fill(*outline.T, color=colour, alpha=0.55, linewidth=0)
        self._name(label if len(polygons) else "", colour, marker="s", linestyle="")

    @property
    def line_width(self) -> float:
        """A road's line width in points: true to scale where possible, but always visible."""
        return float(np.clip(6000 / self._span_m[0], 0.6, 2.0))

    def png(self) -> bytes:
        self._scale_bar()
        if self._legend:
            self.figure.legend(handles=self._legend, loc="lower left", ncols=6, frameon=False, fontsize=9)
        return png_of(self.figure)

    def _name(self, label: str, colour: str, **style: Any) -> None:
        if label:
            self._legend.append(Line2D([], [], color=colour, label=label, **style))

    def _scale_bar(self) -> None:
        longest_m = self._span_m[0] / 7
        decade_m = 10 ** np.floor(np.log10(longest_m))
        bar_m = max(step * decade_m for step in (1, 2, 5) if step * decade_m <= longest_m)
        right, y = 0.985, 1 - self._axes.get_position().y0 * 0.8
        bar = Line2D([right - bar_m / self._span_m[0], right], [y, y], color=colours.INK, linewidth=2)
        self.figure.add_artist(bar)
        label = f"{bar_m / 1000:g} km" if bar_m >= 1000 else f"{bar_m:g} m"
        self.figure.text(right, y + 0.01, label, size=9, ha="right", color=colours.INK)
