"""Plates for faint scenes.

An S-matrix spends as much signal on the finest detail as on the coarsest, yet under noise only the coarse part can be
recovered. A designed plate repeats a half-open tile whose spectrum H makes the error of the best linear image small:

    error = mean over frequencies of S / (1 + g S |H|²)

S is the usual spectrum of scenes, and g the signal-to-noise ratio that a scan gives each frequency.
"""

import numpy as np
from scipy import fft, ndimage

from maskraster.recon.arrays import Bools, Floats, InputError, Shape
from maskraster.recon.limits import check_size
from maskraster.recon.plates import Plate
from maskraster.recon.spectrum import usual_power

LOWEST_SNR_DB, HIGHEST_SNR_DB = -30, 60
SHARE_READ = 0.2
"""Of all positions, in the scan for which the SNR is given."""
_SMALLEST_ROWS = 5
_ROUNDS = 1200
_STEP, _HARDENING = 0.12, 0.25


def design_plate(rows: int, snr_db: float, *, one_piece: bool = False, seed: int = 0) -> Plate:
    """Design a plate for scenes of a given signal-to-noise ratio.

    Parameters
    ----------
    rows
        The image has rows x (rows + 2) pixels.
    snr_db
        The spread of the readings against their noise, which these scenes give through an S-matrix plate in a scan of
        20 % of the positions.
    one_piece
        Joins every closed cell to the frame along whole edges, so that the plate can be cut from a sheet of metal.
    seed
        Each gives another plate of much the same quality.

    Returns
    -------
    The plate, of (2 rows - 1) x (2 rows + 3) cells. Its windows are cyclic shifts of one another.

    Raises
    ------
    InputError
        If the size or the ratio is past its limit.
    """
    check_size(shape := (rows, rows + 2))
    if rows < _SMALLEST_ROWS:
        raise InputError(f"A designed plate has at least {_SMALLEST_ROWS} rows, not {rows}.")
    if not LOWEST_SNR_DB <= snr_db <= HIGHEST_SNR_DB:
        raise InputError(f"Plates are designed for an SNR of {LOWEST_SNR_DB} to {HIGHEST_SNR_DB} dB, not {snr_db:g}.")
    tile = _best_tile(shape, SHARE_READ * 10 ** (snr_db / 10), np.random.default_rng(seed))
    return Plate(_repeated(_bridged(tile) if one_piece else tile))


def loose_pieces(plate: Plate) -> int:
    """How many islands of closed cells do not hang on the frame, and so need a substrate."""
    return int(_pieces(plate.cells > 0).max()) - 1


def _best_tile(shape: Shape, snr: float, rng: np.random.Generator) -> Bools:
    """Gradient descent on cells between -1 and 1, which are pushed ever harder towards the two ends."""
    spectrum = usual_power(np.hypot(fft.fftfreq(shape[0])[:, None], fft.fftfreq(shape[1])))
    spectrum = (spectrum / spectrum.mean())[:, : shape[1] // 2 + 1]
    spectrum[0, 0] = 0
    cells = 0.1 * rng.standard_normal(shape)
    for done in np.linspace(0, 1, _ROUNDS):
        response = fft.rfft2(cells, norm="ortho")
        downhill = fft.irfft2(response * (spectrum / (1 + snr * spectrum * np.abs(response) ** 2)) ** 2, shape)
        cells = np.clip(cells + _STEP * downhill / downhill.std() + _HARDENING * done**2 * cells, -1, 1)
        cells -= cells.mean()
    return _upper_half(cells)


def _upper_half(cells: Floats) -> Bools:
    return np.argsort(np.argsort(cells, axis=None)).reshape(cells.shape) >= cells.size // 2


def _bridged(tile: Bools) -> Bools:
    """Close the shortest way from an island to other metal, and so on until no island is left."""
    tile = tile.copy()
    while (pieces := _pieces(_repeated(tile))).max() > 1:
        island = pieces == pieces.max()
        apart, nearest = ndimage.distance_transform_cdt((pieces == 0) | island, "taxicab", return_indices=True)
        start = np.unravel_index(np.where(island, apart, apart.max() + 1).argmin(), island.shape)
        end = nearest[:, *start]
        # Without the frame, one cell less.
        rows, cols = (np.arange(min(a, b) - 1, max(a, b)) for a, b in zip(start, end, strict=True))
        tile[rows % tile.shape[0], (start[1] - 1) % tile.shape[1]] = False
        tile[(end[0] - 1) % tile.shape[0], cols % tile.shape[1]] = False
    return tile


def _pieces(is_open: Bools) -> np.ndarray:
    """Numbers the pieces of metal of a plate in its frame, which is piece 1."""
    return ndimage.label(np.pad(~is_open, 1, constant_values=True))[0]


def _repeated(tile: Bools) -> Bools:
    return np.tile(tile, (2, 2))[:-1, :-1]
