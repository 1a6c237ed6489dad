"""Readings ready to reconstruct, from a scan or from another program's file."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maskraster.app.datasets.footprints import footprints_of, noise_correlation
from maskraster.app.files.scan import Scan
from maskraster.app.files.scan_geometry import ScanGeometry, geometry_of
from maskraster.config.errors import UserError
from maskraster.config.rig import Rig, valid_alignment
from maskraster.recon.measurements import USUAL_PLACEMENT_CELLS, Measurements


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
    phase_deg: float = 0.0
    """By which a lock-in's X + iY were turned after the scan."""

    @property
    def has_traces(self) -> bool:
        return self.scan is not None and "delays_ps" in self.scan.arrays

    @cached_property
    def geometry(self) -> ScanGeometry | None:
        """None where the readings came without a rig."""
        if not self.rig:
            return None
        return geometry_of(self.rig, self.scan.recipe.region, self.scan.plate) if self.scan else geometry_of(self.rig)

    def rephased(self, degrees: float) -> "Dataset":
        """As if the lock-in's phase had been set higher by this angle. Raises `UserError` for readings without a Y."""
        if not np.iscomplexobj(values := self.measurements.values):
            raise UserError("Some or all of these readings have no Y (quadrature), so their phase cannot be changed.")
        turned = replace(self.measurements, values=values * np.exp(-1j * np.radians(degrees)))
        return replace(self, measurements=turned, phase_deg=self.phase_deg + degrees)

    @classmethod
    def of_scan(cls, scan: Scan, name: str = "") -> "Dataset":
        readings = scan.usable_readings()
        if not readings:
            cause = "every reading is flagged" if scan.readings else "it holds no readings yet"
            raise UserError(f"There is no image to make from {name or 'the scan'}: {cause}.")
        footprints, delay_s = footprints_of(scan)
        if len({np.shape(reading.channels) for reading in readings} | {np.shape(scan.arrays.get("delays_ps", 0))}) > 1:
            raise UserError(f"Some traces of {name or 'the scan'} do not match its time axis: it is damaged.")
        values = np.array([reading.channels for reading in readings])
        measurements = Measurements(
            scan.geometry.sensing(footprints),
            values if scan.is_complex else values.real,
            np.array([reading.time_s for reading in readings]),
            np.array([reading.segment for reading in readings]),
            _placement_cells(scan),
            noise_correlation=0.0 if delay_s is None else noise_correlation(scan),
        )
        excluded = sum(reading.step is not None for reading in scan.readings) - len(readings)
        name = scan.recipe.sample or name
        return cls(name, measurements, scan.rig, scan, scan.rig.simulated, scan.unit, excluded, delay_s=delay_s)


def _placement_cells(scan: Scan) -> float:
    """Along one axis and in the scan's own pixels. An alignment states a distance in the plane, in the plate's."""
    if record := valid_alignment(scan.rig):
        return record.accuracy_cells / 2**0.5 * scan.rig.plate.pitch_mm / scan.geometry.pitch_mm
    return USUAL_PLACEMENT_CELLS
