"""A coherent field on its way across a gap, as a sum of plane waves."""

import numpy as np
from scipy import fft


class Diffraction:
    """Of fields on one grid. Outside it they are dark, or with `continued` they keep the values at their edges.

    The phase of a plane wave along the axis is left out, since it is the same for every point.
    """

    def __init__(self, shape: tuple[int, ...], step_mm: float, continued: bool = False, margin: float = 1.0) -> None:
        rows, cols = shape[-2:]
        self._before = round(margin * rows), round(margin * cols)
        self._size = [
            fft.next_fast_len(side + 2 * before) for side, before in zip(shape[-2:], self._before, strict=True)
        ]
        self._inside = np.s_[..., self._before[0] : self._before[0] + rows, self._before[1] : self._before[1] + cols]
        self._continued, self._room_mm = continued, step_mm * (1 + 2 * margin) * min(rows, cols) / 2
        down, across = (2 * np.pi * fft.fftfreq(size, step_mm) for size in self._size)
        self._sideways = np.hypot(down[:, None], across)

    def factors(self, wavelength_mm: float, gap_mm: float) -> np.ndarray:
        """For each plane wave. Those that land far off to the side are dropped, or they would wrap round."""
        wavenumber = 2 * np.pi / wavelength_mm
        onwards = np.sqrt(wavenumber**2 - self._sideways**2 + 0j)
        lands_mm = abs(gap_mm) * self._sideways / np.maximum(np.abs(onwards), 1e-9) * (onwards.imag == 0)
        growth = 1j * gap_mm * (onwards.real - wavenumber) - abs(gap_mm) * onwards.imag
        return np.exp(growth - np.minimum(lands_mm / (1.5 * self._room_mm), 3) ** 8).astype(np.complex64)

    def carried(self, field: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The field after the gap that these `factors` stand for. Leading axes are kept apart."""
        margins = [
            (before, size - before - side)
            for before, size, side in zip(self._before, self._size, field.shape[-2:], strict=True)
        ]
        padded = np.pad(field, [(0, 0)] * (field.ndim - 2) + margins, "edge" if self._continued else "constant")
        return fft.ifft2(fft.fft2(padded) * factors)[self._inside]
