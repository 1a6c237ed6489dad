"""A rig: its plate, its two instruments, their geometry and calibration, and its simulated bench if it has one."""

import hashlib
import json
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, StringConstraints

from maskraster.config.calibration import AlignmentRecord, Calibration
from maskraster.config.errors import UserError
from maskraster.config.geometry import Geometry
from maskraster.config.model import Model, validated
from maskraster.config.series import SettingLimits
from maskraster.config.simulation import Simulation
from maskraster.config.typed import Name
from maskraster.config.waves import WaveSetup

OWN_OBJECT = "python"
"""The driver name of an instrument that a script passes in as an object."""
_LIGHT_MM_BY_UNIT = {"ghz": 299.792458, "thz": 0.299792458}
BY_HAND, OF_THE_STAGE = "hand", "stage"
"""The driver names of a further setting that the operator makes, and of a further axis of the stage's controller."""
STAGE_ADJUSTMENTS = ("speed_mm_s", "lowest_mm", "highest_mm", "tolerance_mm", "report_interval_s", "homing_timeout_s")
"""The settings of a stage that can change while it stays connected and homed."""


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


class FurtherSetting(Instrument, SettingLimits):
    """Something else that a scan can set. Its driver is scpi, python, hand, stage, or that of a stage of its own."""

    model_config = ConfigDict(extra="allow")


class Rig(Model):
    name: str = "Rig"
    plate: PlateSpec = PlateSpec()
    stage: Instrument
    detector: Instrument
    stage_settling_s: NonNegativeFloat = 0.02
    """How long the stage rings after a move."""
    mask_snr_db: Annotated[float, Field(ge=-60, le=150)] | None = None
    """The SNR of a usual sample through the plate, after one second of averaging. The noise calibration measures it."""
    raster_snr_db: Annotated[float, Field(ge=-60, le=150)] | None = None
    """The same under the focused spot."""
    geometry: Geometry = Geometry()
    waves: WaveSetup = WaveSetup()
    settings: dict[Name, FurtherSetting] = {}  # noqa: RUF012 - pydantic copies it
    calibration: Calibration = Calibration()
    simulation: Simulation | None = None
    """With this table the drivers talk to emulators instead of instruments."""

    @property
    def simulated(self) -> bool:
        return self.simulation is not None

    def origin_is_manual(self, can_home: bool) -> bool:
        """A controller without switches counts from wherever it was switched on. A lab's own object may know better."""
        return self.geometry.origin_mm is None or not (can_home or self.stage.driver == OWN_OBJECT)

    def require_allowed(self, name: str, value: float) -> None:
        """Raises `UserError` unless the rig has this further setting, and the value is within its limits."""
        if not (spec := self.settings.get(name)):
            known = f"It has {', '.join(self.settings)}" if self.settings else f"Add [settings.{name}] to its file"
            raise UserError(f"{self.name} has no further setting named {name}. {known}.")
        if not spec.lowest <= value <= spec.highest:
            limits = f"{spec.lowest:g} to {spec.shown(spec.highest)}"
            raise UserError(f"{name} cannot be {spec.shown(value)}: the rig allows {limits}.")

    def tuned_to(self, settings: dict[str, float]) -> Rig:
        """A coherent rig with the wavelength of these further settings. One in GHz or THz is the beam's frequency."""
        for name, value in settings.items():
            if self.waves.wavelength_mm and (light := _LIGHT_MM_BY_UNIT.get(self.settings[name].unit.lower())):
                return self.with_settings(waves={"wavelength_mm": light / value if value > 0 else 0})
        return self

    def with_settings(self, **settings: Any) -> Rig:
        """A copy with some settings changed, such as `with_settings(detector={"time_constant_s": 0.03})`.

        Parameters
        ----------
        **settings
            As in a rig file. A table changes only the keys that it gives.

        Returns
        -------
        The new rig. This one, and its file, stay as they are.

        Raises
        ------
        UserError
            If a setting is unknown or wrong. A driver checks its own settings when it connects.
        """
        return validated(Rig, _merged(self.model_dump(), settings), "The rig")


def _merged(table: Any, changes: Any) -> Any:
    if not (isinstance(table, dict) and isinstance(changes, dict)):
        return changes
    return table | {key: _merged(table.get(key), value) for key, value in changes.items()}


def valid_alignment(rig: Rig) -> AlignmentRecord | None:
    """The record of the rig's alignment, if that still holds.

    Returns: None for a rig that was never aligned, or only in a simulation, or whose geometry or plate has been edited
    since. Also None for a record without a checksum, for which such an edit cannot be ruled out.
    """
    record = rig.calibration.alignment
    holds = record and record.geometry_checksum == geometry_checksum(rig) and (rig.simulated or not record.simulated)
    return record if holds else None


def geometry_checksum(rig: Rig) -> str:
    """Of all that an alignment vouches for. Defaults are left out, so that a setting added later voids no alignment."""
    settings = rig.model_dump(mode="json", include={"geometry", "plate"}, exclude_defaults=True)
    if rig.plate.file:
        # Its folder differs from one computer to the next. A Windows path splits at either kind of slash.
        settings["plate"]["file"] = PureWindowsPath(rig.plate.file).name
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
