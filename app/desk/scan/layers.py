"""The images that a picture has to offer, and measurements on them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from maskraster.app.common.colour_scale import finite_median, value_range
from maskraster.app.common.formatting import readable_unit
from maskraster.app.common.pixel_grid import XY, PixelGrid
from maskraster.app.imaging import measuring
from maskraster.recon.arrays import Floats

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture

IMAGE, UNCERTAINTY, PROBABILITY, TRUTH = "Image", "Uncertainty", "Probability", "Truth"
OTHER, DIFFERENCE, PHASE, IN_PLACE = "Other scan", "Difference", "Phase", "In place"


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
    plane: Literal["mask", "sample"] | None
    """Where the millimetres of `corner` and `pixel` are measured. None if they are pixels."""
    aspect: float = 1.0
    blank: str = ""
    """Why a pixel may have no value."""
    insets: tuple[Layer, ...] = ()

    @classmethod
    def of(cls, picture: Picture) -> Layer:
        place = picture.grid.corner, picture.grid.step[0], picture.grid.plane, picture.aspect
        insets = tuple(map(cls.of, picture.insets))
        return cls(picture.image, picture.label, picture.unit, picture.levels, "signal", *place, picture.blank, insets)

    @property
    def grid(self) -> PixelGrid:
        rows, cols = self.values.shape
        return PixelGrid((rows, cols), self.corner, (self.pixel, self.pixel * self.aspect), self.plane)

    def text(self, value: float) -> str:
        """With as many digits as tell 200 steps between the levels apart, whatever the offset."""
        if np.isnan(value):
            return self.blank
        reach, span = float(np.abs(self.levels).max()), self.levels[1] - self.levels[0]
        size, unit = readable_unit(reach, self.unit)
        decimals = int(np.clip(np.ceil(np.log10(200 * size / (span or reach or size))), 0, 12))
        return f"{value / size:.{decimals}f} {unit}".strip()

    def profile(self, start: XY, end: XY) -> tuple[Floats, Floats]:
        return measuring.values_along(self.values, self.grid, start, end)

    def statistics(self, one: XY, other: XY) -> Statistics | None:
        """Of the pixels whose centres lie in the rectangle with these corners."""
        if not (values := self.values[self.grid.within(one, other) & np.isfinite(self.values)]).size:
            return None
        return Statistics(values.size, *map(float, (values.mean(), values.std(), values.min(), values.max())))

    def area_text(self, pixels: int) -> str:
        area = f", {pixels * self.pixel**2 * self.aspect:.4g} mm²" if self.plane else ""
        return f"{pixels} pixels{area}"


def layers_of(
    picture: Picture, other: Picture | None = None, levels: tuple[float, float] | None = None
) -> dict[str, Layer]:
    """`levels` replace the image's own range, and that of a like scan to compare with."""
    image = Layer.of(picture)
    layers = {IMAGE: replace(image, levels=levels or image.levels)}
    if picture.std is not None:
        layers[UNCERTAINTY] = replace(Layer.of(picture.uncertainty_map()), palette="spread")
    if picture.probability is not None:
        layers[PROBABILITY] = replace(Layer.of(picture.probability_map()), levels=(0, 1), palette="spread")
    if phase := picture.other_parts.get("phase"):
        layers[PHASE] = replace(Layer.of(phase), palette="signed")
    scan = picture.dataset.scan
    if picture.dataset.has_traces:
        if (truth := getattr(picture, "truth", None)) is not None:
            layers[TRUTH] = replace(image, values=truth, levels=value_range(truth, np.array(image.levels)))
    elif scan and (truth := scan.arrays.get("truth")) is not None and truth.shape == picture.image.shape:
        layers[TRUTH] = Layer.of(replace(picture, image=picture.as_shown(truth)))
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
    x, y = under.grid.centre(*pixel)
    alike = {name: layer for name, layer in layers.items() if layer.grid == under.grid and name != IN_PLACE}
    values = (f"{name} {layer.text(layer.values[pixel])}" for name, layer in (alike or {"Survey": under}).items())
    return "  ·  ".join([f"x {x:.4g}, y {y:.4g} {under.grid.unit}", *values])
