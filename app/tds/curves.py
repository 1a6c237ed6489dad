"""One pixel's trace and spectrum, ready to draw."""

from dataclasses import dataclass

import numpy as np

from maskraster.app.tds.cube import CubePicture
from maskraster.recon.arrays import Floats
from maskraster.recon.tds.quantities import Span
from maskraster.recon.tds.traces import analytic

_VISIBLE_ECHO = 0.1
_MARGIN_PS = 4.0
_SHOWN_THZ = 4.0
_SHOWN_DB = 80.0


@dataclass(frozen=True)
class PixelCurves:
    delays_ps: Floats
    trace: Floats
    typical: Floats
    """The mean trace of all pixels."""
    echoes_ps: Span
    """The part of the trace that is worth looking at: its echoes and the gate."""
    thz: Floats
    decibels: Floats
    """Of the gated trace: against the reference, or else against 1 in the trace's unit times ps."""


def pixel_curves(picture: CubePicture, row: int, col: int) -> PixelCurves:
    cube, gate_ps, band_thz = picture.cube, picture.view.gate_ps, picture.view.band_thz
    assert gate_ps and band_thz
    envelope = np.abs(analytic(cube.field.typical))
    strong = cube.delays_ps[envelope >= _VISIBLE_ECHO * envelope.max()]
    first, last = min(strong[0], gate_ps[0]) - _MARGIN_PS, max(strong[-1], gate_ps[1]) + _MARGIN_PS
    thz, spectrum = cube.spectrum(row, col, gate_ps, picture.reference)
    shown = (thz > 0) & (thz <= max(_SHOWN_THZ, band_thz[1]))
    decibels = 20 * np.log10(np.abs(spectrum[shown]).astype(float) + np.finfo(float).tiny)
    return PixelCurves(
        cube.delays_ps,
        cube.trace(row, col),
        cube.field.typical,
        (max(first, cube.delays_ps[0]), min(last, cube.delays_ps[-1])),
        thz[shown],
        np.maximum(decibels, decibels.max() - _SHOWN_DB),
    )
