"""A time-domain scan's cube as the operator sees it: the right way up, with labels and units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import cos, radians

import numpy as np
from scipy.constants import speed_of_light

from maskraster.app.common.colour_scale import finite_median
from maskraster.app.common.notebook import ShownInline
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.imaging.picture import Picture
from maskraster.app.tds.view import SPECTRAL, CubeView
from maskraster.config.calibration import Calibration
from maskraster.config.errors import UserError
from maskraster.config.model import changed, validated
from maskraster.config.tds import SpectrometerSettings
from maskraster.recon.arrays import Floats
from maskraster.recon.preview import Memory
from maskraster.recon.reconstruction import Finding, Reconstruction
from maskraster.recon.tds import quantities
from maskraster.recon.tds.cube import FieldCube, Slice
from maskraster.recon.tds.mask_cube import MaskCube
from maskraster.recon.tds.quantities import Span
from maskraster.recon.tds.raster_cube import RasterCube
from maskraster.recon.tds.reference import divided, mapped, matching_gate, transfer_function

_LIGHT_UM_PER_PS = speed_of_light * 1e-6
_AMPLITUDES = ("gate", "peak", "amplitude")


def cube_of(dataset: Dataset, method: str = "auto", live: bool = False, memory: Memory | None = None) -> "Cube":
    """With `live`, a quick preview instead of the final cube."""
    scan = dataset.scan
    if scan is None or not dataset.has_traces:
        raise UserError(
            f"{dataset.name or 'The scan'} holds one number a reading. Views and .thz files are for time-domain traces."
        )
    inputs = (dataset.measurements, scan.arrays["delays_ps"], method)
    if dataset.measurements.sensing.is_spot:
        return Cube(dataset, RasterCube(*inputs, live=live, memory=memory))
    return Cube(dataset, MaskCube(*inputs, live=live, memory=memory, negative=scan.rig.geometry.polarity < 0))


def _weak_pixels(image: Floats, has_reference: bool) -> tuple[Finding, ...]:
    if not (count := np.count_nonzero(np.isnan(image))):
        return ()
    where = ", in this scan or in its reference" if has_reference else ""
    message = (
        f"Too weak to time{where}: {count} of {image.size} pixels. They are hatched in pictures and NaN in arrays."
    )
    return (Finding("too-weak", message),)


@dataclass(frozen=True, repr=False)
class CubePicture(Picture):
    cube: "Cube"
    view: CubeView
    """With the gate and band that were used."""
    reference: "Cube | None"


class Cube(ShownInline):
    """Rows and columns are those of its pictures."""

    def __init__(self, dataset: Dataset, field: FieldCube) -> None:
        assert dataset.scan
        self.dataset, self.field, self.scan = dataset, field, dataset.scan
        self.delays_ps, self.shape = field.delays_ps, field.shape
        rig = self.scan.rig
        shared = {
            key: value for key, value in rig.detector.settings.items() if key in SpectrometerSettings.model_fields
        }
        self.setup = validated(SpectrometerSettings, shared, "The scan's [detector]")
        self._pixels = self.scan.geometry.upright(np.arange(self.shape[0] * self.shape[1]).reshape(self.shape))

    def __repr__(self) -> str:
        return (
            f"<Cube of {self.dataset.name or 'an unnamed sample'!r}: {self.shape} pixels, {len(self.delays_ps)} delays>"
        )

    def traces(self) -> Floats:
        """The whole cube, as (rows, columns, time)."""
        return self.field.traces(self._pixels)

    def trace(self, row: int, col: int) -> Floats:
        if not (0 <= row < self.shape[0] and 0 <= col < self.shape[1]):
            raise UserError(f"Row {row}, column {col} lies outside the {self.shape[0]} x {self.shape[1]} image.")
        return self.field.traces(self._pixels[row, col])

    def removed_delays_ps(self) -> Floats:
        """How much later than the cube has it each pixel's trace was measured. Only a raster scan's are moved."""
        return self.field.removed_ps(self._pixels)

    def spectrum(
        self, row: int, col: int, gate_ps: Span | None = None, reference: "Cube | None" = None
    ) -> tuple[Floats, np.ndarray]:
        """Frequencies in THz, and the pixel's complex spectrum within the gate, or its ratio to the reference's."""
        trace, gate_ps = self.trace(row, col), gate_ps or self.field.window_ps
        if reference is None:
            return quantities.spectra(trace, self.delays_ps, gate_ps)
        against = reference.trace(row, col) if self._pixel_by_pixel(reference) else reference.field.typical
        return transfer_function(self.field, reference.field, trace, against, gate_ps)

    def resolved(self, view: CubeView) -> CubeView:
        """The view with its automatic gate and band filled in."""
        gate_ps = view.gate_ps
        if gate_ps is None:
            one_echo = view.quantity in ("gate", "time-of-flight")
            gate_ps = self.field.automatic_gate_ps if one_echo else self.field.window_ps
        return changed(view, gate_ps=gate_ps, band_thz=view.band_thz or self.field.automatic_band_thz)

    def picture(self, view: CubeView | None = None, reference: "Cube | None" = None) -> CubePicture:
        """With a reference, amplitudes are ratios to it, and times, heights and phases differences from it."""
        view = self.resolved(view or CubeView())
        solved, measurements = self._slice(view)
        label, unit = self._caption(view, reference is not None)
        if reference is not None:
            against = self._reference_image(view, reference)
            solved = divided(solved, *against) if view.quantity in _AMPLITUDES else mapped(solved, 1.0, *against)
        if view.quantity == "height":
            solved = mapped(solved, self._um_per_ps(), 0.0 if reference else finite_median(solved.image))
        elif view.quantity == "phase":
            solved = mapped(solved, 1.0, 2 * np.pi * round(finite_median(solved.image) / (2 * np.pi)))
        solved = replace(solved, findings=solved.findings + _weak_pixels(solved.image, reference is not None))
        dataset = replace(self.dataset, measurements=measurements)
        if measurements.sensing.is_spot:  # its readings are the view's own values, before any reference
            dataset = replace(dataset, unit="ps" if view.quantity == "height" else self._caption(view, False)[1])
        plain = self._oriented(dataset, solved)
        normalised = (f"Normalised by the reference scan of {reference.scan.started}",) if reference else ()
        picture = replace(plain, label=label, unit=unit, dataset=dataset, corrections=plain.corrections + normalised)
        return CubePicture(**vars(picture), cube=self, view=view, reference=reference)

    def _slice(self, view: CubeView) -> Slice:
        assert view.gate_ps and view.band_thz
        field, gated, band = self.field, (self.delays_ps, view.gate_ps), view.band_thz
        makers: dict[str, Callable[[], Slice]] = {
            "gate": lambda: field.image(quantities.gated_field(*gated)),
            "peak": lambda: field.image(quantities.peak_amplitude(*gated)),
            "time-of-flight": lambda: field.arrival(gated[1]),
            "amplitude": lambda: field.image(quantities.band_amplitude(*gated, band)),
            "phase": lambda: field.image(quantities.band_phase(*gated, band, field.typical)),
            "height": field.surface,
        }
        return makers[view.quantity]()

    def _caption(self, view: CubeView, relative: bool) -> tuple[str, str]:
        assert view.gate_ps and view.band_thz
        unit = self.dataset.unit
        name, unit = {
            "gate": ("RMS field", unit),
            "peak": ("Peak amplitude", unit),
            "time-of-flight": ("Time of flight", "ps"),
            "amplitude": ("Amplitude", f"{unit} ps".strip()),
            "phase": ("Phase", "rad"),
            "height": ("Height" if self.setup.arrangement == "reflection" else "Optical thickness", "µm"),
        }[view.quantity]
        if relative:
            name, unit = (f"{name} ratio", "") if view.quantity in _AMPLITUDES else (f"{name} difference", unit)
        if view.quantity == "height":
            return name, unit
        band = ["{:.2f}–{:.2f} THz".format(*view.band_thz)] if view.quantity in SPECTRAL else []
        gate = ["{:.1f}–{:.1f} ps".format(*view.gate_ps)] if view.gate_ps != self.field.window_ps else []
        return ", ".join([name, *band, *gate]), unit

    def _um_per_ps(self) -> float:
        """A higher surface answers sooner, and a thicker sample later."""
        if self.setup.arrangement == "transmission":
            return _LIGHT_UM_PER_PS
        return -_LIGHT_UM_PER_PS / (2 * cos(radians(self.setup.incidence_deg)))

    def _reference_image(self, view: CubeView, reference: "Cube") -> tuple[Floats, Floats]:
        """And its uncertainty. That of a median is too small to count."""
        assert view.gate_ps
        pixel_by_pixel = self._pixel_by_pixel(reference)
        gate_ps = reference.field.window_ps
        if view.gate_ps != self.field.window_ps:
            gate_ps = matching_gate(self.field, reference.field, view.gate_ps)
        solved = reference._slice(changed(view, gate_ps=gate_ps)).reconstruction
        assert solved.std is not None
        return (solved.image, solved.std) if pixel_by_pixel else (np.full(1, finite_median(solved.image)), np.zeros(1))

    def _pixel_by_pixel(self, reference: "Cube") -> bool:
        """A mask's reference holds the beam's profile. A focused spot is the same everywhere, so any region will do."""
        region, other = self.scan.geometry.region, reference.scan.geometry.region
        if bool(region) != bool(other) or (not region and self.shape != reference.shape):
            wanted = "a raster scan" if region else f"a mask scan of {self.shape[0]} x {self.shape[1]} pixels"
            raise UserError(f"The reference must be {wanted}, as the sample is. Scan a mirror in the same way.")
        return region == other

    def _oriented(self, dataset: Dataset, solved: Reconstruction) -> Picture:
        """The cube has seen to the polarity, and a calibration of single values says nothing about traces."""
        plain = self.scan.rig.with_settings(geometry={"polarity": 1}, calibration=Calibration())
        return Picture.of(replace(dataset, rig=plain), solved)
