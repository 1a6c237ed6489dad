"""Where a scan's pixels lie and how they are sensed: through a mask, or under a focused spot."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from maskraster import recon
from maskraster.app.files.rigs import plate_of
from maskraster.config.geometry import Geometry
from maskraster.config.recipe import Region
from maskraster.config.rig import Rig
from maskraster.recon.arrays import Shape
from maskraster.recon.plates import Plate

if TYPE_CHECKING:
    from scipy import sparse

    from maskraster.recon.sensing import ScannedSensing


class ScanGeometry(ABC):
    pitch_mm: float
    """From one stage position to the next."""
    pixel_mm: float
    plane: Literal["mask", "sample"]
    """Where `pixel_mm` is measured."""
    usual_readings: str
    """For a recipe that gives no amount."""
    first_cell = (0.0, 0.0)
    """The (row, col) of the first position, counted from the rig's origin."""
    corner_mm = (0.0, 0.0)
    """(x, y) of the top-left pixel's outer corner."""
    turned = False
    """Whether a lens turns the image by 180°."""
    region: Region | None = None
    """Set for a raster scan."""

    @property
    @abstractmethod
    def shape(self) -> Shape:
        """Of the image, and of the grid of positions."""

    @abstractmethod
    def sensing(self, footprints: sparse.csr_array) -> ScannedSensing:
        """The forward model of readings with these footprints."""

    @cached_property
    def plate(self) -> Plate | None:
        return None

    def upright(self, image: np.ndarray) -> np.ndarray:
        """An image in the order of the readings' equation, turned as the operator sees the sample."""
        return image[::-1, ::-1] if self.turned else image


class MaskGeometry(ScanGeometry):
    usual_readings = "20%"

    def __init__(self, rig: Rig, plate: Plate | None) -> None:
        self._rig, self._plate, magnification = rig, plate, rig.geometry.magnification
        self.pitch_mm, self.pixel_mm = rig.plate.pitch_mm, rig.plate.pitch_mm * (magnification or 1)
        self.plane, self.turned = "sample" if magnification else "mask", rig.geometry.inverted

    @cached_property
    def plate(self) -> Plate:
        return self._plate or plate_of(self._rig)

    @property
    def shape(self) -> Shape:
        return self.plate.shape

    def sensing(self, footprints: sparse.csr_array) -> ScannedSensing:
        return recon.PlateSensing(self.plate, footprints)


class RasterGeometry(ScanGeometry):
    plane, usual_readings = "sample", "100%"
    region: Region

    def __init__(self, region: Region) -> None:
        self.region, self.pitch_mm, self.pixel_mm = region, region.step_mm, region.step_mm
        self.first_cell = (region.y_mm / region.step_mm, region.x_mm / region.step_mm)
        self.corner_mm = (region.x_mm - region.step_mm / 2, region.y_mm - region.step_mm / 2)

    @property
    def shape(self) -> Shape:
        return self.region.shape

    def sensing(self, footprints: sparse.csr_array) -> ScannedSensing:
        return recon.SpotSensing(self.shape, footprints)


def geometry_of(rig: Rig, region: Region | None = None, plate: Plate | None = None) -> ScanGeometry:
    """A raster over `region`, or else a scan through `plate`, which is the rig's own if left out."""
    return RasterGeometry(region) if region else MaskGeometry(rig, plate)


def travel_needed_mm(geometry: Geometry, positions: np.ndarray, pitch_mm: float) -> np.ndarray:
    """For X and for Y, the lowest and highest stage position that these (row, col) need, backlash included."""
    (rows, cols), play = positions.T, np.divide(geometry.backlash_mm, 2)
    points = np.array(geometry.to_stage(rows, cols, pitch_mm))
    return np.column_stack([points.min(axis=1) - play, points.max(axis=1) + play])
