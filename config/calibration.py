"""What calibration found out about a rig. The corrections of its axes themselves are in `Geometry`."""

from base64 import b64decode
from typing import Literal, Self

from pydantic import JsonValue, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from maskraster.config.model import Model

Quantity = Literal["kelvin", "reflectance"]


class AlignmentRecord(Model):
    """When the geometry was last fitted to a scan of the target, and how well. Read it through `valid_alignment`."""

    date: str
    accuracy_cells: NonNegativeFloat
    """The standard error of a corrected position."""
    resolution_cells: PositiveFloat
    """The full width at half maximum of a point's image, cell size included."""
    geometry_checksum: str | None = None
    """Of the geometry and plate that the fit gave. Release 0.1 kept none."""
    simulated: bool = False
    """Whether the target was scanned on a simulated bench."""


class Map(Model):
    """One number for each pixel, small enough for a rig file. A single number stands for every pixel."""

    shape: tuple[PositiveInt, PositiveInt]
    lowest: float
    highest: float
    steps: str
    """Base64 of little-endian 16-bit steps from `lowest` to `highest`, row by row."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(b64decode(self.steps)) != 2 * self.shape[0] * self.shape[1]:
            raise ValueError("its steps do not fill its shape; delete the [calibration.levels] tables and calibrate")
        return self


class Conditions(Model):
    """What a scan must share with the reference scans for their levels to hold."""

    simulated: bool
    plate: str | None = None
    """A checksum of its cells. Left out for a raster scan."""
    detector: str
    settings: dict[str, JsonValue] = {}  # noqa: RUF012 - pydantic copies it
    """Those of the detector's settings that change what a given signal reads."""


class Levels(Model):
    """Two uniform references of known value, as reconstructed: a cold and a hot load, or a blank and a mirror."""

    quantity: Quantity
    date: str
    low: float
    high: float
    """The references' true values."""
    background: Map
    """The low reference."""
    beam: Map
    """The high reference less the low one."""
    errors: tuple[NonNegativeFloat, NonNegativeFloat]
    """Of a pixel of the low and of the high reference, rms."""
    stray_light: tuple[float, float] = (0.0, 0.0)
    """In a cell around the field stop, with the low and with the high reference. Release 0.1 measured none."""
    conditions: Conditions

    @model_validator(mode="after")
    def _spans_a_range(self) -> Self:
        if self.high <= self.low or not (self.beam.lowest or self.beam.highest):
            raise ValueError("its references do not differ; delete the [calibration.levels] tables and calibrate")
        return self


class Calibration(Model):
    """Empty for a rig that has not been calibrated: its images are relative, in detector units."""

    alignment: AlignmentRecord | None = None
    levels: Levels | None = None
