"""A place's trace and spectrum, and the depth slice along a line, ready to draw."""

from dataclasses import dataclass

import numpy as np

from maskraster.app.common.notebook import ShownInline
from maskraster.app.common.pixel_grid import XY, Place
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.imaging.graph import Curve, Graph, Panel
from maskraster.app.tds.cube import CubePicture
from maskraster.config.errors import UserError
from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.tds.noise import white_floor
from maskraster.recon.tds.quantities import Span, spectra
from maskraster.recon.tds.reference import matching_gate
from maskraster.recon.tds.traces import analytic, resampled, shifted, step_of

_VISIBLE_ECHO = 0.1
_MARGIN_PS = 4.0
_SHOWN_THZ = 4.0
_SHOWN_DB = 100.0


def trace_graph(picture: CubePicture, place: Place = None) -> Graph:
    """The field against delay.

    Parameters
    ----------
    picture
        Any picture of a cube. It supplies the gate and the reference.
    place
        A point (x, y) or a rectangle (x0, y0, x1, y1) in the image's axes. Left out, the whole image.

    Returns
    -------
    The mean trace there, beside the reference's or else that of the whole image. A raster's traces are aligned.

    Raises
    ------
    UserError
        If the place holds no pixel.
    """
    cube, reference = _of_traces(picture).cube, picture.reference or picture.cube.own_reference
    pixels, where = cube.pixels_of(place)
    mean = cube.field.mean_of(pixels)
    curves = [Curve("field", "Sample", mean.values[0].astype(float))]
    if reference:
        other = reference.field.mean_of(cube.matching_pixels(reference, pixels))
        # On the sample's axis, so that the delay between the two is the measured one.
        delays_ps = other.delays_ps + other.late_ps[0] - mean.late_ps[0]
        inside = np.abs(cube.delays_ps - cube.delays_ps.clip(delays_ps[0], delays_ps[-1])) < step_of(delays_ps)
        moved = np.where(inside, resampled(other.values[0], delays_ps, cube.delays_ps), np.nan)
        curves.append(Curve("reference", "Reference", moved))
    elif len(pixels) < cube.grid.shape[0] * cube.grid.shape[1]:
        curves.append(Curve("mean_field", "Whole image", cube.field.typical.astype(float)))
    return Graph(
        ", ".join(filter(None, ["Trace", where])),
        cube.dataset,
        Curve("delay_ps", "Delay", cube.delays_ps),
        "ps",
        (Panel("Field", cube.dataset.unit, tuple(curves)),),
        interest=_echoes_ps(picture, *(np.nan_to_num(curve.values) for curve in curves[1:])),
        shaded=_own_gate(picture),
    )


def spectrum_graph(picture: CubePicture, place: Place = None) -> Graph:
    """The spectrum of `trace_graph` within the picture's gate, in decibels against 1 in the field's unit times ps.

    Parameters
    ----------
    picture, place
        As for `trace_graph`.

    Returns
    -------
    The amplitude beside the reference's and the noise. The table also has the phase, and the ratio to the reference.

    Raises
    ------
    UserError
        If the place holds no pixel.
    """
    cube, view = _of_traces(picture).cube, picture.view
    assert view.gate_ps and view.band_thz
    reference, (pixels, where) = picture.reference or cube.own_reference, cube.pixels_of(place)
    mean, gate_ps = cube.field.mean_of(pixels), _own_gate(picture) or cube.field.window_ps
    thz, spectrum = spectra(mean.values[0], cube.delays_ps, gate_ps)
    noise = np.sqrt(np.mean(np.abs(spectra(mean.errors, cube.delays_ps, gate_ps)[1]) ** 2, axis=0))
    noise = np.maximum(noise, white_floor(spectrum))
    least = float(np.abs(spectrum).max()) * 10 ** (-_SHOWN_DB / 20) or 1e-30

    def decibels(values: np.ndarray) -> Floats:
        return 20 * np.log10(np.maximum(np.abs(values[1:]).astype(float), least))

    curves = [Curve("amplitude_db", "Sample", decibels(spectrum))]
    further = [Curve("phase_rad", "", np.angle(spectrum[1:]).astype(float))]
    if reference:
        other = reference.field.mean_of(cube.matching_pixels(reference, pixels))
        own_gate = (
            matching_gate(cube.field, reference.field, gate_ps) if _own_gate(picture) else reference.field.window_ps
        )
        own_thz, below = spectra(other.values[0], other.delays_ps, own_gate)
        curves.append(Curve("reference_db", "Reference", decibels(np.interp(thz, own_thz, np.abs(below)))))
        further.append(Curve("ratio_db", "", curves[0].values - curves[1].values))
    clear = thz[1:][curves[0].values > np.maximum(decibels(noise) + 10, curves[0].values.max() - 60)]
    return Graph(
        ", ".join(filter(None, ["Spectrum", where])),
        cube.dataset,
        Curve("frequency_thz", "Frequency", thz[1:]),
        "THz",
        (Panel("Amplitude", "dB", (*curves, Curve("noise_db", "Noise", decibels(noise)))),),
        further=tuple(further),
        interest=(0, min(max(_SHOWN_THZ, view.band_thz[1], np.ceil(np.quantile([0, *clear], 0.95))), thz[-1])),
        shaded=view.band_thz if "band_thz" in view.kind.settings else None,
    )


@dataclass(frozen=True, repr=False)
class DepthSlice(ShownInline):
    """A B-scan: the traces along a line, side by side."""

    title: str
    dataset: Dataset
    line: tuple[XY, XY]
    distances: Floats
    """From the line's start, in `length_unit`."""
    length_unit: str
    delays_ps: Floats
    field: Floats
    """(delays, distances). NaN off the image."""
    pixels: Ints
    """The (row, col) under each distance, as (distances, 2)."""
    interest: Span
    levelled: bool

    @property
    def span(self) -> Span:
        """Of the distances, to the outer edges of the first and last trace."""
        half = (self.distances[1] or 1) / 2
        return -half, float(self.distances[-1] + half)

    @property
    def levels(self) -> Span:
        reach = float(np.nanmax(np.abs(self.field))) or 1.0
        return -reach, reach

    def __repr__(self) -> str:
        return f"<{self.title}: {self.field.shape}>"


def depth_slice(
    picture: CubePicture, start: XY | None = None, end: XY | None = None, levelled: bool = False
) -> DepthSlice:
    """Cut through a cube along a line.

    Parameters
    ----------
    picture
        Any picture of the cube.
    start, end
        (x, y) in the image's axes. Left out, the line runs along the middle row.
    levelled
        Whether a raster's traces stay aligned on the surface, as gates and slices have them. Otherwise the surface
        shows its true shape.

    Returns
    -------
    The trace of the nearest pixel, at steps of one pixel along the line.

    Raises
    ------
    UserError
        If the line misses the image.
    """
    cube = _of_traces(picture).cube
    line = (start, end) if start and end else cube.grid.middle_line
    distances, cells, inside = cube.grid.along(*line)
    if not inside.any():
        raise cube.grid.missed("The line misses the image")
    places = np.clip(cells.T, 0, np.subtract(cube.shape, 1)).astype(int)
    traces = cube.field.of_pixels(cube.flat_pixels[tuple(places.T)])
    late_ps = 0 * traces.late_ps if levelled else traces.late_ps * inside
    values = shifted(traces.values, late_ps / step_of(cube.delays_ps)) if late_ps.any() else traces.values
    first, last = _echoes_ps(picture, np.abs(traces.values[inside]).max(axis=0))
    interest = (
        float(max(first + late_ps.min(), cube.delays_ps[0])),
        float(min(last + late_ps.max(), cube.delays_ps[-1])),
    )
    field = np.where(inside, values.T, np.nan)
    title = f"Depth slice from {cube.grid.named(*line)}"
    return DepthSlice(
        title, cube.dataset, line, distances, cube.grid.unit, cube.delays_ps, field, places, interest, levelled
    )


def _of_traces(picture: CubePicture) -> CubePicture:
    if not isinstance(picture, CubePicture):
        raise UserError("This image was not made from time-domain traces, so it has no trace, spectrum or depth slice.")
    return picture


def _own_gate(picture: CubePicture) -> Span | None:
    view = picture.view
    return view.gate_ps if "gate_ps" in view.kind.settings and view.gate_ps != picture.cube.field.window_ps else None


def _echoes_ps(picture: CubePicture, *others: Floats) -> Span:
    """The part of the traces that holds the echoes, the gate and the slice."""
    cube = picture.cube
    envelopes = np.array([np.abs(analytic(cube.field.typical)), *np.abs(others)])
    strong = cube.delays_ps[(envelopes >= _VISIBLE_ECHO * envelopes[0].max()).any(axis=0)]
    marks = [*strong[[0, -1]], *(_own_gate(picture) or ()), picture.view.delay_ps or strong[0]]
    return max(min(marks) - _MARGIN_PS, cube.delays_ps[0]), min(max(marks) + _MARGIN_PS, cube.delays_ps[-1])
