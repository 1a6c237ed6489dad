"""Coded plates: (2p-1) x (2q-1) cells whose p x q windows are the measurement patterns."""

from functools import cached_property
from math import gcd, isqrt
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from maskraster.recon.arrays import InputError, Ints, Shape
from maskraster.recon.limits import MAX_PIXELS, check_size

Folding = Literal["diagonal", "helical"]


class Plate:
    """A plate's cells (1 is open). Its window has as many positions as pixels."""

    def __init__(self, cells: np.ndarray) -> None:
        cells = np.asarray(cells)
        if cells.ndim != 2 or min(cells.shape) < 3 or not all(side % 2 for side in cells.shape):
            size = " x ".join(map(str, cells.shape))
            raise InputError(
                f"A plate has (2p-1) x (2q-1) cells, such as 81 x 85 for a 41 x 43 image; this one has {size}."
            )
        self.shape: Shape = ((cells.shape[0] + 1) // 2, (cells.shape[1] + 1) // 2)
        check_size(self.shape)
        if (wrong := np.argwhere((cells != 0) & (cells != 1))).size:
            row, col = wrong[0]
            raise InputError(f"A plate holds only 0 and 1, but row {row + 1}, column {col + 1} is {cells[row, col]}.")
        if cells.min() == cells.max():
            raise InputError("The plate is all open or all closed, so every position gives the same reading.")
        self.cells = cells.astype(np.uint8)
        self.cells.flags.writeable = False

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    def window(self, row: int, col: int) -> np.ndarray:
        return self.cells[row : row + self.shape[0], col : col + self.shape[1]]

    @cached_property
    def open_cells(self) -> Ints:
        """How many cells are open in the window at each position."""
        rows, cols = self.shape
        down = sliding_window_view(self.cells, rows, axis=0).sum(axis=-1, dtype=int)
        return sliding_window_view(down, cols, axis=1).sum(axis=-1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plate) and np.array_equal(self.cells, other.cells)

    def __hash__(self) -> int:
        return hash((self.shape, self.cells.tobytes()))

    def folding(self) -> Folding | None:
        """How the windows are cyclic shifts of one another, if they are."""
        rows, cols = self.shape
        cells = self.cells
        if np.array_equal(cells[rows:], cells[: rows - 1]) and np.array_equal(cells[:, cols:], cells[:, : cols - 1]):
            return "diagonal"
        if np.array_equal(cells, _fold(self.window(0, 0).ravel(), self.shape, "helical")):
            return "helical"
        return None

    def is_s_matrix(self) -> bool:
        """Whether the windows are the rows of a cyclic S-matrix: S Sᵀ = (N+1)/4 · (I + J)."""
        return self._is_s_matrix

    @cached_property
    def _is_s_matrix(self) -> bool:
        folding = self.folding()
        if folding is None:
            return False
        period = self.window(0, 0) if folding == "diagonal" else self.window(0, 0).ravel()
        overlaps = np.fft.ifftn(np.abs(np.fft.fftn(period)) ** 2).real.ravel()
        quarter = (self.pixels + 1) / 4
        return bool(np.isclose(overlaps[0], 2 * quarter) and np.allclose(overlaps[1:], quarter))


def make_plate(rows: int, folding: Folding = "diagonal") -> Plate:
    """Make an S-matrix plate, from twin primes or else from an m-sequence.

    Parameters
    ----------
    rows
        The image has rows x (rows + 2) pixels.
    folding
        How the sequence is laid out on the plate: "diagonal" or "helical".

    Returns
    -------
    The plate, of (2 rows - 1) x (2 rows + 3) cells.

    Raises
    ------
    InputError
        If no S-matrix has this size. The message names the sizes that have one.
    """
    shape = (rows, rows + 2)
    check_size(shape)
    if _is_twin_prime(rows):
        sequence = _twin_prime_sequence(*shape)
    elif _is_m_sequence_size(rows):
        from scipy.signal import max_len_seq  # slow to import, and only these plates need it

        sequence = max_len_seq(2 * (rows + 1).bit_length() - 2)[0]
    else:
        sizes = ", ".join(map(str, plate_sizes()))
        raise InputError(f"There is no S-matrix plate with {rows} rows. Choose one of {sizes}.")
    return Plate(_fold(sequence, shape, folding))


def refolded(plate: Plate) -> list[Plate]:
    """The other plates that the same cyclic sequence may have been laid out as, the one by rows included."""
    if (folding := plate.folding()) is None or gcd(*plate.shape) > 1:
        return []
    k, (p, q) = np.arange(plate.pixels), plate.shape
    window = plate.window(0, 0)
    by_rows, by_diagonals = window.ravel(), window[k % p, k % q]
    layouts = [_fold(by_rows, plate.shape, "helical"), _fold(by_rows, plate.shape, "diagonal")]
    if folding == "diagonal":
        layouts.append(_fold(by_diagonals, plate.shape, "helical"))
    sequence = by_diagonals if folding == "diagonal" else by_rows
    layouts.append(np.tile(sequence.reshape(p, q), (2, 2))[:-1, :-1])
    return [other for other in map(Plate, layouts) if other != plate]


def plate_sizes() -> list[int]:
    """Every number of rows that `make_plate` takes."""
    return [rows for rows in range(3, isqrt(MAX_PIXELS)) if _is_twin_prime(rows) or _is_m_sequence_size(rows)]


def _is_twin_prime(rows: int) -> bool:
    return rows >= 3 and all(n % divisor for n in (rows, rows + 2) for divisor in range(2, isqrt(n) + 1))


def _is_m_sequence_size(rows: int) -> bool:
    return rows >= 3 and (rows + 1).bit_count() == 1


def _twin_prime_sequence(p: int, q: int) -> Ints:
    k = np.arange(p * q)
    closed = (k % q == 0) | (_legendre(k, p) * _legendre(k, q) == 1)
    return (~closed).astype(np.uint8)


def _legendre(k: Ints, prime: int) -> Ints:
    residue = k % prime
    return np.where(np.isin(residue, np.arange(prime) ** 2 % prime), 1, -1) * (residue != 0)


def _fold(sequence: np.ndarray, shape: Shape, folding: Folding) -> np.ndarray:
    """Lay a cyclic sequence out so that every window is a shift of it. Reshaping it by rows would not."""
    p, q = shape
    i, j = np.indices((2 * p - 1, 2 * q - 1))
    if folding == "helical":
        return sequence[(i * q + j) % (p * q)]
    k = np.arange(p * q)
    tile = np.empty(shape, sequence.dtype)
    tile[k % p, k % q] = sequence
    return tile[i % p, j % q]
