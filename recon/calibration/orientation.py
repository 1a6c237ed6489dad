"""The coarse half of alignment: which way the axes run, how the target lies, and the origin to a whole cell."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft

from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.misalignment import FinePlate, Misalignment, without
from maskraster.recon.calibration.target import Placement, openings_seen
from maskraster.recon.plates import Plate

_BLUR = 1.0
"""Cells. It widens the match, so that pitch error and a carelessly placed target do not hide it."""
_SIGNS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


@dataclass(frozen=True)
class Guess:
    misalignment: Misalignment
    placement: Placement
    explained: float
    """The share of the readings' variance."""


def orientations(plate: Plate, believed: Floats, values: Floats, drift: Floats) -> list[Guess]:
    """For each of 8 wirings of the axes and 4 flips of the target its best origin, the best first.

    At every origin at once, by FFT, the readings are regressed on those of the openings and of a uniform background.
    `drift` has orthonormal columns. Taking it off helps unless the plate runs out of the window, which looks like
    drift, so the best origin is sought both ways and the two are then compared with the drift fitted.
    """
    coarse, pivot = FinePlate(plate, 1), np.subtract(plate.shape, 1) // 2
    uniform = coarse.everywhere(np.ones(plate.shape)).astype(float)
    steady = without(drift, values)
    wirings = [np.diag(signs)[::swap] for signs in _SIGNS for swap in (1, -1)]
    guesses = []
    for flips in _SIGNS:
        target = coarse.everywhere(openings_seen(plate.shape, 1, Placement(flips), _BLUR)).astype(float)
        sums = _SlidingSums(np.stack([target, uniform, target**2, uniform**2, target * uniform]), max(plate.shape))
        for axes in wirings:
            offsets, pair = np.round((believed - pivot) @ axes.T).astype(int), []
            for match in _matches(sums, offsets, [steady, values - values.mean()]):
                centre = np.subtract(np.unravel_index(np.argmax(match), match.shape), plate.shape)
                parts = without(drift, np.transpose([coarse.at(part, centre + offsets) for part in (target, uniform)]))
                fitted = parts @ np.linalg.solve(parts.T @ parts + np.eye(2), parts.T @ steady)
                misalignment = Misalignment(pivot, centre.astype(float), axes.astype(float), np.zeros(2))
                pair.append(Guess(misalignment, Placement(flips), float(fitted @ steady / (steady @ steady))))
            guesses.append(max(pair, key=lambda guess: guess.explained))
    return sorted(guesses, key=lambda guess: -guess.explained)


class _SlidingSums:
    """Σ weight · map[centre + offset] for every centre, with zeros beyond the maps."""

    def __init__(self, maps: Floats, reach: int) -> None:
        self._shape = maps.shape[1:]
        self._size = [fft.next_fast_len(side + reach, real=True) for side in self._shape]
        self._spectra = fft.rfft2(maps, self._size)

    def of(self, offsets: np.ndarray, weights: Floats, maps: slice) -> Floats:
        comb = np.zeros(self._size)
        np.add.at(comb, tuple(offsets.T), weights)
        sums = fft.irfft2(self._spectra[maps] * fft.rfft2(comb).conj(), self._size)
        return sums[:, : self._shape[0], : self._shape[1]]


def _matches(sums: _SlidingSums, offsets: np.ndarray, series: list[Floats]) -> Iterator[Floats]:
    """For each series of zero mean, the sum of squares explained at every origin."""
    count = len(offsets)
    t, u, tt, uu, tu = sums.of(offsets, np.ones(count), slice(None))
    # On an S-matrix plate a uniform background reads the same everywhere; the 1 keeps that from dividing by zero.
    tt, uu, tu = tt - t * t / count + 1, uu - u * u / count + 1, tu - t * u / count
    for values in series:
        ty, uy = sums.of(offsets, values, slice(2))
        yield (uu * ty**2 - 2 * tu * ty * uy + tt * uy**2) / (tt * uu - tu**2)
