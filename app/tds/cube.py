"""A time-domain scan's cube as the operator sees it: the right way up, with labels and units."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import cos, radians

import numpy as np

from maskraster.app.common.colour_scale import finite_median
from maskraster.app.common.notebook import ShownInline
from maskraster.app.common.pixel_grid import Place
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.datasets.dotthz import ARRANGEMENTS
from maskraster.app.datasets.options import AmbiguityError, OpenChoice
from maskraster.app.imaging.picture import Picture
from maskraster.app.tds.layer_maps import layer_caption, layer_map, um_per_ps
from maskraster.app.tds.material import material_map
from maskraster.app.tds.refocusing import Refocusing, at_the_sample
from maskraster.app.tds.view import CubeView
from maskraster.config.calibration import Calibration
from maskraster.config.errors import UserError
from maskraster.config.model import changed
from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.preview import Memory
from maskraster.recon.reconstruction import Finding, Reconstruction
from maskraster.recon.solvers import solver_named
from maskraster.recon.tds import quantities
from maskraster.recon.tds.cube import FieldCube, Slice
from maskraster.recon.tds.echoes import Echoes, find_echoes
from maskraster.recon.tds.mask_cube import MaskCube
from maskraster.recon.tds.quantities import Span
from maskraster.recon.tds.raster_cube import RasterCube
from maskraster.recon.tds.reference import divided, mapped, matching_gate, transfer_function
from maskraster.recon.tds.traces import LIGHT_UM_PER_PS

_BLANKS = {"layer": "no such echo", "material": "in the noise"}


def cube_of(dataset: Dataset, method: str = "auto", live: bool = False, memory: Memory | None = None) -> Cube:
    """With `live`, a quick preview instead of the final cube. For a stored cube, `auto` is the method that made it."""
    setup = dataset.setup
    inputs = setup.delays_ps, setup.method if solver_named(method).chooses else method

    def cube_from(readings: Measurements) -> FieldCube:
        if readings.sensing.is_spot:
            return RasterCube(readings, *inputs, live=live, memory=memory)
        return MaskCube(readings, *inputs, live=live, memory=memory, negative=setup.negative)

    return Cube(dataset, *at_the_sample(dataset, cube_from, live))


def _blank_pixels(image: Floats, why: str, has_reference: bool) -> tuple[Finding, ...]:
    if not (count := np.count_nonzero(np.isnan(image))):
        return ()
    where = ", in this scan or in its reference" if has_reference else ""
    message = (
        f"{why.capitalize()}{where}: {count} of {image.size} pixels. They are hatched in pictures and NaN in arrays."
    )
    return (Finding("too-weak", message),)


@dataclass(frozen=True, repr=False)
class CubePicture(Picture):
    cube: Cube
    view: CubeView
    """With the gate, the band and the other settings that were used."""
    reference: Cube | None
    truth: Floats | None = None
    """What this view of a simulated sample should show, where that has been worked out."""

    @property
    def gap_mm(self) -> float | None:
        return self.cube.refocusing.gap_mm

    def facts(self) -> list[tuple[str, str, dict[str, object]]]:
        return [] if self.gap_mm is None else [("Gap", self.cube.refocusing.text, {"gap_mm": self.gap_mm})]


class Cube(ShownInline):
    """Rows and columns are those of its pictures."""

    def __init__(self, dataset: Dataset, field: FieldCube, refocusing: Refocusing | None = None) -> None:
        self.refocusing = refocusing or Refocusing()
        self.dataset, self.field, self.setup, self.grid = dataset, field, dataset.setup, dataset.grid
        self.scan, self.delays_ps, self.shape = dataset.scan, field.delays_ps, field.shape
        self.flat_pixels: Ints = dataset.upright(np.arange(self.shape[0] * self.shape[1]).reshape(self.shape))
        """For each row and column, the pixel's number in `field`."""
        self._echoes: tuple[Cube | None, Echoes] | None = None

    def __repr__(self) -> str:
        return (
            f"<Cube of {self.dataset.name or 'an unnamed sample'!r}: {self.shape} pixels, {len(self.delays_ps)} delays>"
        )

    def traces(self) -> Floats:
        """The whole cube, as (rows, columns, time)."""
        return self.field.traces(self.flat_pixels)

    def trace(self, row: int, col: int) -> Floats:
        if not (0 <= row < self.shape[0] and 0 <= col < self.shape[1]):
            raise UserError(f"Row {row}, column {col} lies outside the {self.shape[0]} x {self.shape[1]} image.")
        return self.field.traces(self.flat_pixels[row, col])

    def removed_delays_ps(self) -> Floats:
        """How much later than the cube has it each pixel's trace was measured. Only a raster scan's are moved."""
        return self.field.removed_ps(self.flat_pixels)

    def spectrum(
        self, row: int, col: int, gate_ps: Span | None = None, reference: Cube | None = None
    ) -> tuple[Floats, np.ndarray]:
        """Frequencies in THz, and the pixel's complex spectrum within the gate, or its ratio to the reference's."""
        trace, gate_ps = self.trace(row, col), gate_ps or self.field.window_ps
        if reference is None:
            return quantities.spectra(trace, self.delays_ps, gate_ps)
        against = reference.trace(row, col) if self._pixel_by_pixel(reference) else reference.field.typical
        return transfer_function(self.field, reference.field, trace, against, gate_ps)

    def pixels_of(self, place: Place) -> tuple[Ints, str]:
        """The numbers in `field` of a place's pixels, and its name. Raises `UserError` if it has none."""
        chosen, name = self.grid.picked(place)
        return self.flat_pixels[chosen], name

    @cached_property
    def own_reference(self) -> Cube | None:
        """The reference that a dotTHz file holds beside its sample."""
        return cube_of(self.setup.reference) if self.setup.reference else None

    def needed_reference(self, reference: Cube | None) -> Cube:
        if found := reference or self.own_reference:
            return found
        doubt = "This needs a reference: the open beam in transmission, or a mirror in reflection."
        raise AmbiguityError(OpenChoice("reference", doubt, {}, "FILE"))

    def matching_pixels(self, reference: Cube, pixels: Ints) -> Ints:
        """These same pixels if the reference is used pixel by pixel, and otherwise all of its own."""
        return pixels if self._pixel_by_pixel(reference) else reference.flat_pixels.ravel()

    def with_geometry(self, view: CubeView) -> CubeView:
        """The view with the arrangement and the angle filled in. Raises `AmbiguityError` if the first is unknown."""
        if not (arrangement := view.arrangement or self.setup.arrangement):
            raise AmbiguityError(OpenChoice("arrangement", "The file does not say how the sample stood.", ARRANGEMENTS))
        incidence_deg = self.setup.incidence_deg if view.incidence_deg is None else view.incidence_deg
        return changed(view, arrangement=arrangement, incidence_deg=incidence_deg)

    def depth_um(self, view: CubeView, delay_ps: float) -> float | None:
        """Below the surface, or the optical depth without an index. None unless the scan is in reflection."""
        if (view.arrangement or self.setup.arrangement) != "reflection":
            return None
        return (delay_ps - self.field.surface_ps) * um_per_ps(self.with_geometry(view))

    def resolved(self, view: CubeView) -> CubeView:
        """The view with its automatic settings filled in."""
        settings, gate_ps, delay_ps = view.kind.settings, view.gate_ps, view.delay_ps
        if "arrangement" in settings or ("depth_um" in settings and view.depth_um is not None):
            view = self.with_geometry(view)
        if gate_ps is None:
            one_echo = view.quantity in ("gate", "time-of-flight")
            gate_ps = self.field.automatic_gate_ps if one_echo else self.field.window_ps
        if delay_ps is None and "delay_ps" in settings:
            if view.depth_um is None:
                delay_ps = sum(self.field.automatic_gate_ps) / 2
            elif view.arrangement == "transmission":
                raise UserError("In transmission a delay stands for no depth. Give the slice by its delay.")
            else:
                delay_ps = self.field.surface_ps + view.depth_um / um_per_ps(view)
        return changed(
            view, gate_ps=gate_ps, delay_ps=delay_ps, band_thz=view.band_thz or self.field.automatic_band_thz
        )

    def picture(self, view: CubeView | None = None, reference: Cube | None = None) -> CubePicture:
        """Make one view of the cube.

        Parameters
        ----------
        view
            Left out, the rms field of the echo that differs most between pixels.
        reference
            A mirror or the open beam. Amplitudes become ratios to it, and times, heights and phases differences from
            it. Layers are deconvolved with its pulse, and index and absorption need it. For those, a dotTHz file's own
            reference serves if this is left out.

        Raises
        ------
        UserError, InputError
            If the view lacks a setting that it needs, or no pixel has a value in it.
        """
        view = self.resolved(view or CubeView())
        if view.kind.family in _BLANKS:
            reference = reference or self.own_reference
            (solved, measurements), (label, unit) = self._fitted(view, reference), self._fit_caption(view, reference)
            own_unit = unit
        else:
            (solved, measurements), (label, unit) = self._slice(view), self._caption(view, reference is not None)
            solved, own_unit = self._against(solved, view, reference), self._caption(view, False)[1]
        blank = _BLANKS.get(view.kind.family, Picture.blank)
        more = self.refocusing.findings + _blank_pixels(solved.image, blank, reference is not None)
        solved = replace(solved, findings=solved.findings + more)
        dataset = replace(self.dataset, measurements=measurements)
        if measurements.sensing.is_spot:  # its readings are the view's own values, before any reference
            dataset = replace(dataset, unit="ps" if view.quantity == "height" else own_unit)
        plain = self._oriented(dataset, solved)
        named = reference and (f"scan of {reference.scan.started}" if reference.scan else repr(reference.dataset.name))
        corrections = plain.corrections + (f"Normalised by the reference {named}",) * bool(named)
        picture = replace(plain, label=label, unit=unit, dataset=dataset, corrections=corrections, blank=blank)
        return CubePicture(**vars(picture), cube=self, view=view, reference=reference)

    def sketch(self, view: CubeView, reference: Cube | None = None) -> CubePicture:
        """As `picture`, but without the solver, which takes long on a large raster. It is for the eye alone."""
        sketched, against = copy(self), reference
        sketched.field = self.field.sketching()
        if reference and view.kind.family not in _BLANKS:
            against = Cube(reference.dataset, reference.field.sketching())
        picture = sketched.picture(view, against)
        self._echoes = sketched._echoes
        return replace(picture, cube=self, reference=reference or picture.reference)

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
            "slice": lambda: field.image(quantities.at_delay(self.delays_ps, view.delay_ps or 0, envelope=True)),
            "field": lambda: field.image(quantities.at_delay(self.delays_ps, view.delay_ps or 0, envelope=False)),
        }
        return makers[view.quantity]()

    def _against(self, solved: Reconstruction, view: CubeView, reference: Cube | None) -> Reconstruction:
        if reference is not None:
            against = self._reference_image(view, reference)
            solved = divided(solved, *against) if view.kind.family == "amplitude" else mapped(solved, 1.0, *against)
        if view.quantity == "height":
            # A higher surface answers sooner, and a thicker sample later.
            mirrored = -1 / (2 * cos(radians(view.incidence_deg or 0)))
            scale = LIGHT_UM_PER_PS * (1 if view.arrangement == "transmission" else mirrored)
            return mapped(solved, scale, 0.0 if reference else finite_median(solved.image))
        if view.quantity == "phase":
            return mapped(solved, 1.0, 2 * np.pi * round(finite_median(solved.image) / (2 * np.pi)))
        return solved

    def _fitted(self, view: CubeView, reference: Cube | None) -> Slice:
        if view.kind.family == "material":
            return self.field.fitted(*material_map(self, view, self.needed_reference(reference)))
        reference = self.needed_reference(reference) if view.arrangement == "transmission" else reference
        kept = self._echoes
        if not kept or kept[0] is not reference:
            pulse = reference.field.mean_of(reference.flat_pixels.ravel()) if reference else None
            kept = self._echoes = reference, find_echoes(self.field.observed, pulse)
        return self.field.fitted(*layer_map(kept[1], view, reference is not None))

    def _fit_caption(self, view: CubeView, reference: Cube | None) -> tuple[str, str]:
        if view.kind.family == "layer":
            return layer_caption(view, reference is not None)
        return "{}, {:.2f}–{:.2f} THz".format(view.kind.title, *view.band_thz or ()), "1/cm" * (
            view.quantity != "index"
        )

    def _caption(self, view: CubeView, relative: bool) -> tuple[str, str]:
        assert view.gate_ps and view.band_thz
        unit, settings = self.dataset.unit, view.kind.settings
        name, unit = {
            "gate": ("RMS field", unit),
            "peak": ("Peak amplitude", unit),
            "time-of-flight": ("Time of flight", "ps"),
            "amplitude": ("Amplitude", f"{unit} ps".strip()),
            "phase": ("Phase", "rad"),
            "height": ("Height" if view.arrangement == "reflection" else "Optical thickness", "µm"),
            "slice": ("Envelope", unit),
            "field": ("Field", unit),
        }[view.quantity]
        if relative:
            name, unit = (f"{name} ratio", "") if view.kind.family == "amplitude" else (f"{name} difference", unit)
        parts = [name]
        if "band_thz" in settings:
            parts.append("{:.2f}–{:.2f} THz".format(*view.band_thz))
        if "gate_ps" in settings and view.gate_ps != self.field.window_ps:
            parts.append("{:.1f}–{:.1f} ps".format(*view.gate_ps))
        if "delay_ps" in settings and view.delay_ps is not None:
            depth_um = self.depth_um(view, view.delay_ps) if view.index else None
            parts.append(f"{view.delay_ps:.2f} ps" if depth_um is None else f"{depth_um:.0f} µm deep")
        return ", ".join(parts), unit

    def _reference_image(self, view: CubeView, reference: Cube) -> tuple[Floats, Floats]:
        """And its uncertainty. That of a median is too small to count."""
        assert view.gate_ps
        pixel_by_pixel = self._pixel_by_pixel(reference)
        own_gate_ps, gate_ps = view.gate_ps, reference.field.window_ps
        if "delay_ps" in view.kind.settings:  # a slice is compared with the peak of the reference's pulse
            view = CubeView(quantity="peak", band_thz=view.band_thz)
        elif own_gate_ps != self.field.window_ps:
            gate_ps = matching_gate(self.field, reference.field, own_gate_ps)
        solved = reference._slice(changed(view, gate_ps=gate_ps)).reconstruction
        assert solved.std is not None
        return (solved.image, solved.std) if pixel_by_pixel else (np.full(1, finite_median(solved.image)), np.zeros(1))

    def _pixel_by_pixel(self, reference: Cube) -> bool:
        """A mask's reference holds the beam's profile. A focused spot is the same everywhere, so any region will do."""
        is_raster, other = (cube.dataset.measurements.sensing.is_spot for cube in (self, reference))
        if is_raster != other or (not is_raster and self.shape != reference.shape):
            wanted = "a raster scan" if is_raster else f"a mask scan of {self.shape[0]} x {self.shape[1]} pixels"
            raise UserError(f"The reference must be {wanted}, as the sample is. Scan a mirror in the same way.")
        mine, theirs = (np.array([*grid.shape, *grid.corner, *grid.step]) for grid in (self.grid, reference.grid))
        return not is_raster or bool(np.allclose(mine, theirs))

    def _oriented(self, dataset: Dataset, solved: Reconstruction) -> Picture:
        """The cube has seen to the polarity, and a calibration of single values says nothing about traces."""
        plain = self.scan.rig.with_settings(geometry={"polarity": 1}, calibration=Calibration()) if self.scan else None
        return Picture.of(replace(dataset, rig=plain), solved)
