"""Readings ready to reconstruct, from a scan or from another program's file."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from maskraster.app.common.pixel_grid import XY, PixelGrid
from maskraster.app.datasets.footprints import footprints_of, noise_correlation
from maskraster.app.datasets.options import OpenChoice
from maskraster.app.files.scan import Scan
from maskraster.app.files.scan_geometry import ScanGeometry, geometry_of
from maskraster.config.errors import UserError
from maskraster.config.model import changed, validated
from maskraster.config.rig import Rig, valid_alignment
from maskraster.config.tds import SpectrometerSettings
from maskraster.config.waves import Pitch, WaveSetup
from maskraster.recon.arrays import Floats
from maskraster.recon.measurements import USUAL_PLACEMENT_CELLS, Measurements


@dataclass(frozen=True)
class TraceSetup:
    """How time-domain traces were taken."""

    delays_ps: Floats
    arrangement: Literal["reflection", "transmission"] | None = None
    """None where a file does not say."""
    incidence_deg: float = 0.0
    thickness_mm: float | None = None
    reference: Dataset | None = None
    """The pulse without the sample, where the file holds it too."""
    negative: bool = False
    """For a plate whose open and closed cells are swapped."""
    method: str = "auto"
    """By which a stored cube was made."""
    started: str = ""
    instrument: str = ""

    @classmethod
    def of_scan(cls, scan: Scan) -> TraceSetup:
        given = scan.rig.detector.settings
        shared = {key: value for key, value in given.items() if key in SpectrometerSettings.model_fields}
        settings = validated(SpectrometerSettings, shared, "The scan's [detector]")
        return cls(
            scan.arrays["delays_ps"],
            settings.arrangement,
            settings.incidence_deg,
            negative=scan.rig.geometry.polarity < 0,
            started=scan.started,
            instrument=scan.instruments.get("detector", {}).get("identity", ""),
        )


@dataclass(frozen=True)
class Dataset:
    name: str
    measurements: Measurements
    """Of a scan, its `usable_readings` in their order."""
    rig: Rig | None = None
    scan: Scan | None = None
    simulated: bool = False
    unit: str = ""
    excluded: int = 0
    """Readings left out because they are flagged, not counting checks."""
    corrections: tuple[str, ...] = ()
    """How the readings were mended after a diagnosis."""
    delay_s: float | None = None
    """Of a continuous scan: the detector's delay beyond its filter, as estimated and allowed for."""
    phase_deg: float | None = None
    """By which the user turned a lock-in's X + iY after the scan. None leaves the phase to the readings."""
    _: KW_ONLY
    file_grid: PixelGrid | None = None
    file_setup: TraceSetup | None = None
    file_turned: bool = False
    """These three are what a file says in the place of a rig and a scan."""
    remarks: tuple[str, ...] = ()
    """How the file was read, where that is not plain."""
    assumed: tuple[OpenChoice, ...] = ()
    """Choices that were made for the user, since no answer gives a wrong image."""
    given_waves: WaveSetup | None = None
    """In the place of the rig's."""

    @property
    def waves(self) -> WaveSetup:
        return self.given_waves or (self.rig.waves if self.rig else WaveSetup())

    @property
    def steps_mm(self) -> XY:
        """From one stage position to the next, across and down. Raises `UserError` if that is not known."""
        if geometry := self.geometry:
            return geometry.pitch_mm, geometry.pitch_mm
        if not self.grid.plane:
            raise UserError("Refocusing needs the size of a pixel. Give --pitch in millimetres, or --rig.")
        return self.grid.step

    def with_waves(self, **settings: Any) -> Dataset:
        """With other fields of `WaveSetup`. Those of None stay. Raises `UserError` for a wrong one."""
        given = {name: value for name, value in settings.items() if value is not None}
        return replace(self, given_waves=changed(self.waves, "The waves", **given)) if given else self

    def with_pitch(self, pitch_mm: float | str) -> Dataset:
        """Raises `UserError` if it is no length, or if the rig or the file gives another."""
        length = validated(Pitch, {"pitch_mm": pitch_mm}, "The pitch").pitch_mm
        if not self.grid.plane:
            plane: Literal["mask", "sample"] = "sample" if self.measurements.sensing.is_spot else "mask"
            return replace(self, file_grid=PixelGrid(self.grid.shape, (0.0, 0.0), (length, length), plane))
        if not np.allclose(known := self.steps_mm, length, rtol=1e-3):
            raise UserError(f"The pitch is {known[0]:g} mm by the rig or the file, not {length:g}. Leave out --pitch.")
        return self

    @property
    def has_traces(self) -> bool:
        return self.file_setup is not None or (self.scan is not None and "delays_ps" in self.scan.arrays)

    @cached_property
    def setup(self) -> TraceSetup:
        """Raises `UserError` unless the readings are traces."""
        if self.scan and self.has_traces:
            return TraceSetup.of_scan(self.scan)
        if self.file_setup:
            return self.file_setup
        raise UserError(
            f"{self.name or 'The scan'} holds one number a reading. Views and .thz files are for time-domain traces."
        )

    @cached_property
    def grid(self) -> PixelGrid:
        shape = self.measurements.sensing.shape
        if geometry := self.geometry:
            return PixelGrid(shape, geometry.corner_mm, (geometry.pixel_mm, geometry.pixel_mm), geometry.plane)
        return self.file_grid or PixelGrid(shape)

    @property
    def turned(self) -> bool:
        """Whether a lens turns the image by 180°."""
        return self.geometry.turned if self.geometry else self.file_turned

    def upright(self, image: np.ndarray) -> np.ndarray:
        """An image in the order of the readings' equation, turned as the operator sees the sample."""
        return image[::-1, ::-1] if self.turned else image

    @cached_property
    def geometry(self) -> ScanGeometry | None:
        """None where the readings came without a rig."""
        if not self.rig:
            return None
        return geometry_of(self.rig, self.scan.recipe.region, self.scan.plate) if self.scan else geometry_of(self.rig)

    def rephased(self, degrees: float) -> Dataset:
        """As if the lock-in's phase had been set higher by this angle. Raises `UserError` for readings without a Y."""
        if not np.iscomplexobj(values := self.measurements.values):
            raise UserError("Some or all of these readings have no Y (quadrature), so their phase cannot be changed.")
        turned = replace(self.measurements, values=values * np.exp(-1j * np.radians(degrees)))
        return replace(self, measurements=turned, phase_deg=(self.phase_deg or 0) + degrees)

    @classmethod
    def of_scan(cls, scan: Scan, name: str = "") -> Dataset:
        readings = scan.usable_readings()
        if not readings:
            cause = "every reading is flagged" if scan.readings else "it holds no readings yet"
            raise UserError(f"There is no image to make from {name or 'the scan'}: {cause}.")
        footprints, delay_s = footprints_of(scan)
        table, values = readings.table, readings.table["value"].copy()
        if "delays_ps" in scan.arrays:
            values = readings.traces(len(scan.arrays["delays_ps"]))
        elif scan.is_complex:
            values = values + 1j * table["quadrature"]
        measurements = Measurements(
            scan.geometry.sensing(footprints),
            values,
            table["time_s"].copy(),
            table["segment"].astype(int),
            _placement_cells(scan),
            noise_correlation=0.0 if delay_s is None else noise_correlation(scan),
        )
        excluded = int(np.sum(scan.readings.table["step"] >= 0)) - len(readings)
        name = scan.recipe.sample or name
        return cls(name, measurements, scan.rig, scan, scan.rig.simulated, scan.unit, excluded, delay_s=delay_s)


def _placement_cells(scan: Scan) -> float:
    """Along one axis and in the scan's own pixels. An alignment states a distance in the plane, in the plate's."""
    if record := valid_alignment(scan.rig):
        return record.accuracy_cells / 2**0.5 * scan.rig.plate.pitch_mm / scan.geometry.pitch_mm
    return USUAL_PLACEMENT_CELLS
