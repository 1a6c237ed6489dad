"""The images that a picture has to offer, and measurements on them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from maskraster.app.common.colour_scale import finite_median, value_range
from maskraster.app.common.formatting import readable_unit
from maskraster.recon.arrays import Floats

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture

IMAGE, UNCERTAINTY, PROBABILITY, TRUTH = "Image", "Uncertainty", "Probability", "Truth"
OTHER, DIFFERENCE = "Other scan", "Difference"
XY = tuple[float, float]


@dataclass(frozen=True)
class Statistics:
    pixels: int
    mean: float
    std: float
    low: float
    high: float


@dataclass(frozen=True)
class Layer:
    values: Floats
    label: str
    unit: str
    levels: tuple[float, float]
    palette: Literal["signal", "spread", "signed"]
    corner: XY
    pixel: float
    plane: str | None
    """Where the millimetres of `corner` and `pixel` are measured. None if they are pixels."""

    @classmethod
    def of(cls, picture: "Picture") -> "Layer":
        grid = (picture.corner_mm, picture.pixel_mm, picture.plane) if picture.pixel_mm else ((-0.5, -0.5), 1.0, None)
        return cls(picture.image, picture.label, picture.unit, picture.levels, "signal", *grid)

    @property
    def length_unit(self) -> str:
        return "mm" if self.plane else "px"

    @property
    def size(self) -> XY:
        return self.values.shape[1] * self.pixel, self.values.shape[0] * self.pixel

    @property
    def grid(self) -> tuple[object, ...]:
        return self.values.shape, self.corner, self.pixel

    def text(self, value: float) -> str:
        """With as many digits as tell 200 steps between the levels apart, whatever the offset."""
        if np.isnan(value):
            return "too weak to time"
        reach, span = float(np.abs(self.levels).max()), self.levels[1] - self.levels[0]
        size, unit = readable_unit(reach, self.unit)
        decimals = int(np.clip(np.ceil(np.log10(200 * size / (span or reach or size))), 0, 12))
        return f"{value / size:.{decimals}f} {unit}".strip()

    def pixel_at(self, x: float, y: float) -> tuple[int, int] | None:
        row, col = (int(np.floor(cells)) for cells in self._cells(x, y))
        return (row, col) if 0 <= row < self.values.shape[0] and 0 <= col < self.values.shape[1] else None

    def profile(self, start: XY, end: XY) -> tuple[Floats, Floats]:
        """The distance along a line, and the values there, interpolated between pixel centres. NaN off the image."""
        length = float(np.hypot(*np.subtract(end, start)))
        count = int(np.clip(4 * length / self.pixel, 1, 2000)) + 1
        cells = np.array(self._cells(*np.linspace(start, end, count).T))
        shape = np.array(self.values.shape)[:, None]
        centred = np.clip(cells - 0.5, 0, shape - 1)
        (top, left), (bottom, right) = np.floor(centred).astype(int), np.ceil(centred).astype(int)
        down, across = centred % 1
        upper, lower = (self.values[r, left] * (1 - across) + self.values[r, right] * across for r in (top, bottom))
        inside = ((cells >= 0) & (cells <= shape)).all(axis=0)
        return np.linspace(0, length, count), np.where(inside, upper * (1 - down) + lower * down, np.nan)

    def statistics(self, corner: XY, size: XY) -> Statistics | None:
        """Of the pixels whose centres lie in a rectangle."""
        (top, left), (bottom, right) = self._cells(*corner), self._cells(*np.add(corner, size))
        rows, cols = (np.arange(side) + 0.5 for side in self.values.shape)
        values = self.values[np.ix_((top <= rows) & (rows <= bottom), (left <= cols) & (cols <= right))]
        if not (values := values[np.isfinite(values)]).size:
            return None
        return Statistics(values.size, values.mean(), values.std(), values.min(), values.max())

    def _cells(self, x: Floats | float, y: Floats | float) -> tuple[Floats | float, Floats | float]:
        return (y - self.corner[1]) / self.pixel, (x - self.corner[0]) / self.pixel


def layers_of(
    picture: "Picture", other: "Picture | None" = None, levels: tuple[float, float] | None = None
) -> dict[str, Layer]:
    """`levels` replace the image's own range, and that of a like scan to compare with."""
    image = Layer.of(picture)
    layers = {IMAGE: replace(image, levels=levels or image.levels)}
    if picture.std is not None:
        layers[UNCERTAINTY] = replace(Layer.of(picture.uncertainty_map()), palette="spread")
    if picture.probability is not None:
        layers[PROBABILITY] = replace(Layer.of(picture.probability_map()), levels=(0, 1), palette="spread")
    scan = picture.dataset.scan
    if scan and (truth := scan.arrays.get("truth")) is not None and truth.shape == picture.image.shape:
        shown = replace(picture, image=picture.as_shown(truth))
        # Of traces, the truth is the hidden pattern, whichever view of them the picture is.
        layers[TRUTH] = Layer.of(
            replace(shown, label="The pattern's reflectance", unit="") if picture.dataset.has_traces else shown
        )
    return layers | (_compared(image, Layer.of(other), levels) if other else {})


def _compared(image: Layer, other: Layer, levels: tuple[float, float] | None) -> dict[str, Layer]:
    """Like with like shares its levels and has a difference."""
    if (other.label, other.unit) != (image.label, image.unit):
        return {OTHER: other}
    levels = levels or value_range(np.array([image.levels, other.levels]))
    layers = {IMAGE: replace(image, levels=levels), OTHER: replace(other, levels=levels)}
    if other.grid == image.grid:
        difference = image.values - other.values
        # A detector's offset differs from day to day, so the colours centre on the typical difference.
        middle = finite_median(difference)
        reach = value_range(np.abs(difference - middle))[1]
        levels = (middle - reach, middle + reach)
        layers[DIFFERENCE] = replace(image, values=difference, label="Difference", levels=levels, palette="signed")
    return layers


def read_out(layers: dict[str, Layer], under: Layer, pixel: tuple[int, int]) -> str:
    """Where a pixel lies, and its value in each layer on the same grid."""
    if not (pixel[0] < under.values.shape[0] and pixel[1] < under.values.shape[1]):
        return ""
    x, y = (start + (index + 0.5) * under.pixel for start, index in zip(under.corner, pixel[::-1], strict=True))
    values = (f"{name} {layer.text(layer.values[pixel])}" for name, layer in layers.items() if layer.grid == under.grid)
    return "  ·  ".join([f"x {x:.4g}, y {y:.4g} {under.length_unit}", *values])
