"""Faults of a large raster, which show in how neighbouring pixels agree."""

import numpy as np

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.solvers.interpolation import interpolated

_SHIFTS = np.arange(-4, 9)
"""In half steps."""
_PAIRS = 25_000
_SURE = 6.0
"""Standard errors."""
_WORTH_MENDING = 0.02
"""The share of the neighbours' squared differences that a lag must explain."""
_NOISELESS = 1e-3


def nearest_pixels(measurements: Measurements) -> Ints:
    """The flat index of each reading's pixel."""
    rows, cols = np.rint(measurements.sensing.positions).astype(int).T
    return np.ravel_multi_index((rows, cols), measurements.sensing.shape, mode="clip")


def lag_between_neighbours(measurements: Measurements, pixels: Ints) -> tuple[float, float]:
    """The lag in steps at which neighbours agree best, and the squared error that it causes. 0 unless it is clear.

    Where the stage passed two neighbours in opposite directions, a lag puts them twice as far apart. So it shows in
    half steps, without an interpolation that would smooth the noise and pass for better agreement.
    """
    one, other = _neighbours(measurements, pixels)
    values = measurements.values
    squares = np.array([(values[one + shift // 2] - values[other + (shift + 1) // 2]) ** 2 for shift in _SHIFTS])
    if squares.shape[1] < _SURE**2:
        return 0, 0
    sums, given = squares.mean(axis=1), squares[_SHIFTS == 0][0]
    gains = given - squares[best := sums.argmin()]
    if gains.mean() <= max(_SURE * gains.std() / np.sqrt(len(gains)), _WORTH_MENDING * given.mean()):
        return 0, 0
    before, at, after = sums[np.clip(best + np.arange(-1, 2), 0, len(sums) - 1)]
    shift = _SHIFTS[best] + (before - after) / (2 * (before + after - 2 * at) or 1)
    # The parabola is good to about a tenth of a step, and a whole step needs no mixing of readings.
    lag = round(shift / 2) if abs(shift / 2 - round(shift / 2)) < 0.15 else round(float(shift) / 2, 1)
    return lag, float(gains.mean() / 2)


def _neighbours(measurements: Measurements, pixels: Ints) -> tuple[Ints, Ints]:
    """Pairs of readings that lie side by side, but were not taken one after the other."""
    (rows, cols), count, random = measurements.sensing.shape, len(pixels), np.random.default_rng(0)
    reading_at = np.full(rows * cols, -1)
    reading_at[pixels] = np.arange(count)
    reach = int(np.clip(np.sqrt(rows * cols / count), 1, 8))
    one = random.choice(count, min(count, _PAIRS), replace=False, shuffle=False)
    other = np.full(len(one), -1)
    row, col = np.divmod(pixels[one], cols)
    for down, across in sorted(np.argwhere(np.ones((2 * reach + 1,) * 2)) - reach, key=lambda step: step @ step)[1:]:
        open_ = np.flatnonzero(other < 0)
        found = reading_at[np.ravel_multi_index((row[open_] + down, col[open_] + across), (rows, cols), mode="clip")]
        other[open_] = np.where(np.abs(found - one[open_]) > np.ptp(_SHIFTS), found, -1)
    inner = (np.minimum(one, other) >= -_SHIFTS[0]) & (np.maximum(one, other) < count - _SHIFTS[-1])
    return one[inner], other[inner]


def lie_beyond(measurements: Measurements, pixels: Ints, clipped: Bools) -> bool:
    """Whether the other readings lead past the limit at which these stop. They stay short of a true extreme."""
    values, sensing = measurements.values, measurements.sensing
    if np.median(np.abs(np.diff(values))) <= _NOISELESS * values.std():  # flat parts of a noiseless image pile up too
        return False
    image: Floats = np.zeros(sensing.shape)
    known = np.zeros(sensing.shape, bool)
    image.flat[pixels[~clipped]], known.flat[pixels[~clipped]] = values[~clipped], True
    excess = interpolated(image, known).flat[pixels[clipped]] - values[clipped]
    return bool(excess @ np.sign(values[clipped] - (values.min() + values.max()) / 2) > 0)
