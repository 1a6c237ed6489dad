"""A rig: its plate, its two instruments, their geometry and calibration, and its simulated bench if it has one."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, NonNegativeFloat, PositiveFloat, StringConstraints

from maskraster.config.calibration import Calibration
from maskraster.config.geometry import Geometry
from maskraster.config.model import Model
from maskraster.config.recipe import Region
from maskraster.config.simulation import Simulation


class PlateSpec(Model):
    rows: int = 41
    """The image has rows x (rows + 2) pixels."""
    folding: Literal["diagonal", "helical"] = "diagonal"
    file: str | None = None
    """A plate CSV, relative to the rig file. It takes the place of `rows` and `folding`."""
    pitch_mm: PositiveFloat = 1.24
    """The size of one cell."""


class Instrument(Model):
    """A driver's name and its raw settings, which the driver's own model checks."""

    model_config = ConfigDict(extra="allow")

    driver: Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True)]

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Rig(Model):
    name: str = "Rig"
    plate: PlateSpec = PlateSpec()
    stage: Instrument
    detector: Instrument
    stage_settling_s: NonNegativeFloat = 0.02
    """How long the stage rings after a move."""
    geometry: Geometry = Geometry()
    calibration: Calibration = Calibration()
    simulation: Simulation | None = None
    """With this table the drivers talk to emulators instead of instruments."""

    @property
    def simulated(self) -> bool:
        return self.simulation is not None

    def pitch_mm(self, region: Region | None) -> float:
        """From one position to the next: a raster region's step, or else the plate's cell."""
        return region.step_mm if region else self.plate.pitch_mm
