"""A sample's refractive index and absorption: against frequency for one place, or in a band for every pixel."""

from math import inf
from typing import TYPE_CHECKING

import numpy as np

from maskraster.app.common.pixel_grid import Place
from maskraster.app.datasets.options import AmbiguityError, OpenChoice
from maskraster.app.imaging.graph import Curve, Graph, Panel
from maskraster.app.tds.view import CubeView
from maskraster.config.errors import UserError
from maskraster.recon.arrays import Floats
from maskraster.recon.tds.material import ABOVE_NOISE, DELAY_ERROR_PS, GAIN_ERROR, OpticalConstants, optical_constants
from maskraster.recon.tds.slab import Slab
from maskraster.recon.tds.traces import TraceSet

if TYPE_CHECKING:
    from maskraster.app.tds.cube import Cube

_USUAL_THICKNESS_ERROR = 0.01
_BACKINGS = {"air": 1.0, "metal": inf}
_LEAST_INDEX = 0.97


class Material(Graph):
    """Index and absorption against frequency, within the band that is above the noise. NaN marks a gap in that band."""

    @property
    def frequency_thz(self) -> Floats:
        return self["frequency_thz"]

    @property
    def index(self) -> Floats:
        return self["index"]

    @property
    def absorption_per_cm(self) -> Floats:
        return self["absorption_per_cm"]

    @property
    def band_thz(self) -> tuple[float, float]:
        return float(self.frequency_thz[0]), float(self.frequency_thz[-1])

    def at(self, thz: float) -> dict[str, float]:
        """The row of the table at the nearest frequency that has values."""
        row = np.where(np.isfinite(self.index), np.abs(self.frequency_thz - thz), inf).argmin()
        return {column: float(values[row]) for column, values in self.columns.items()}


def material_of(cube: Cube, view: CubeView, reference: Cube | None = None, place: Place = None) -> Material:
    """Of the mean trace of a place. The view's gate and band limit it only where they are set."""
    view, reference = cube.with_geometry(view), cube.needed_reference(reference)
    slab, (pixels, where) = _slab(cube, view), cube.pixels_of(place)
    against = reference.field.mean_of(cube.matching_pixels(reference, pixels))
    found = _constants(cube.field.mean_of(pixels), against, slab, view)
    known = np.flatnonzero(np.isfinite(found.index[0]))
    band = slice(known[0], known[-1] + 1)

    def of(values: Floats) -> Floats:
        return values[0, band].astype(float)

    index = Curve("index", "Index", of(found.index), of(found.index_error))
    absorption = Curve("absorption_per_cm", "Absorption", of(found.absorption_per_cm), of(found.absorption_error))
    return Material(
        ", ".join(filter(None, ["Index and absorption", where])),
        cube.dataset,
        Curve("frequency_thz", "Frequency", found.thz[band].round(6)),
        "THz",
        (Panel("Refractive index", "", (index,)), Panel("Absorption", "1/cm", (absorption,))),
        further=(
            Curve("index_noise", "", of(found.index_noise)),
            Curve("absorption_per_cm_noise", "", of(found.absorption_noise)),
        ),
        notes=_notes(slab, found, found.thz[band], reference.dataset.name),
    )


def material_map(cube: Cube, view: CubeView, reference: Cube) -> tuple[Floats, Floats]:
    """For each observed trace, the mean over the view's band, and its error. NaN if half the band is in the noise."""
    field, pixels = cube.field, cube.field.observed_pixels
    matching = cube.matching_pixels(reference, pixels)
    against = reference.field.of_pixels(pixels) if matching is pixels else reference.field.mean_of(matching)
    found = _constants(field.observed, against, _slab(cube, view), view)
    is_index = view.quantity == "index"
    values, errors = (found.index, found.index_error) if is_index else (found.absorption_per_cm, found.absorption_error)
    counts = np.isfinite(values).sum(axis=1)
    if not (enough := 2 * counts >= values.shape[1]).any():
        raise UserError("Most of this band is in the noise. Choose a narrower one, where the spectrum is strong.")
    # The errors of gain, delay and thickness are the same at all frequencies, so the mean does not lower them.
    shares = np.where(enough, 1 / counts.clip(1), np.nan)
    return np.nansum(values, axis=1) * shares, np.nansum(errors, axis=1) * shares


def _slab(cube: Cube, view: CubeView) -> Slab:
    reflects, thickness_mm = view.arrangement == "reflection", view.thickness_mm or cube.setup.thickness_mm
    if reflects and view.backing == "unseen":
        thickness_mm = None
    if not thickness_mm and (not reflects or view.backing not in (None, "unseen")):
        raise AmbiguityError(OpenChoice("thickness", "The sample's thickness is not known.", {}, "MM"))
    if reflects and thickness_mm and view.backing is None:
        ways = {"air": "", "metal": "", "unseen": "to use the front face alone"}
        doubt = "In reflection, the absorption depends on what lies behind the sample."
        raise AmbiguityError(OpenChoice("backing", doubt, ways, "material's index"))
    if view.incidence_deg and not view.polarisation:
        ways = {"s": "field across the plane of incidence", "p": "field in it"}
        doubt = f"At {view.incidence_deg:g}° of incidence, the result depends on the polarisation."
        raise AmbiguityError(OpenChoice("polarisation", doubt, ways))
    error_mm = (
        _USUAL_THICKNESS_ERROR * (thickness_mm or 0) if view.thickness_error_mm is None else view.thickness_error_mm
    )
    backing = _BACKINGS.get(view.backing, 1.0) if isinstance(view.backing, str) else view.backing or 1.0
    thickness_um = thickness_mm and 1000 * thickness_mm
    return Slab(
        reflects, thickness_um, 1000 * error_mm, backing, view.incidence_deg or 0, view.polarisation == "p", view.echoes
    )


def _constants(sample: TraceSet, reference: TraceSet, slab: Slab, view: CubeView) -> OpticalConstants:
    found = optical_constants(sample, reference, slab, view.gate_ps, view.band_thz)
    if not (known := np.isfinite(found.index)).any():
        back = " The echo of the back face must show, or else give --backing unseen."
        raise UserError(
            f"At no frequency is the signal {ABOVE_NOISE:g} times its noise and explained by a slab. Check the "
            f"band, the gate and the reference.{back * bool(slab.reflects and slab.thickness_um)}"
        )
    if np.quantile((found.index + 3 * found.index_error)[known], 0.9) < _LEAST_INDEX:
        raise UserError(
            f"The index comes out as {np.median(found.index[known]):.2f}, below that of air. Check the thickness, the "
            "arrangement, and that sample and reference are not swapped."
        )
    return found


def _notes(slab: Slab, found: OpticalConstants, thz: Floats, reference: str) -> tuple[str, ...]:
    arrangement = "reflection" if slab.reflects else "transmission"
    shape = f"a slab of {slab.thickness_um / 1000:g} mm" if slab.thickness_um else "the front face alone"
    echoes = "The slab's echoes are modelled." if found.echoes else "No echo inside the sample is modelled."
    thickness = f", and {slab.thickness_error_um:.2g} µm of thickness" * bool(slab.thickness_um)
    return (
        f"From {shape} in {arrangement}, against {reference!r}, between {found.window_ps[0]:.1f} and "
        f"{found.window_ps[1]:.1f} ps. {echoes}",
        f"The signal is above the noise from {thz[0]:.2f} to {thz[-1]:.2f} THz.",
        f"The errors are one standard deviation. They hold the noise, at least {100 * GAIN_ERROR:g} % of gain and "
        f"{1000 * DELAY_ERROR_PS:g} fs of delay in each measurement{thickness}.",
    )
