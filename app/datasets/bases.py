"""Pattern sets that go by a name: Hadamard's, in three orders."""

import numpy as np

from maskraster.recon.arrays import InputError, Ints, Shape

BASES = {
    "hadamard": "Hadamard's patterns in natural order",
    "walsh": "in order of sign changes along the flattened pattern",
    "walsh-2d": "in order of sign changes down, then across",
}


def basis_patterns(name: str, shape: Shape, count: int) -> np.ndarray:
    """The first `count` patterns of one of `BASES`, as (count, rows · cols) values of ±1.

    Raises
    ------
    InputError
        Unless both sides of the shape are powers of two.
    """
    rows, cols = shape
    if (rows * cols).bit_count() != 1:
        raise InputError(f"Hadamard patterns have sides of 2, 4, 8, 16 and so on, not {rows} x {cols}. Check --shape.")
    numbers: Ints = np.arange(count)
    if name == "walsh":
        numbers = _by_sequency(numbers, rows * cols)
    elif name == "walsh-2d":
        numbers = _by_sequency(numbers // cols, rows) * cols + _by_sequency(numbers % cols, cols)
    # Sylvester's matrix: the sign is the parity of the bits that its row and column share.
    shared = numbers.astype(np.uint16)[:, None] & np.arange(rows * cols, dtype=np.uint16)
    return 1 - 2 * (np.bitwise_count(shared) & 1).astype(np.int8)


def _by_sequency(changes: Ints, size: int) -> Ints:
    """The row of Sylvester's matrix that changes sign so often: the Gray code, with its bits reversed."""
    gray, bits = changes ^ (changes >> 1), size.bit_length() - 1
    return sum((((gray >> bit) & 1) << (bits - 1 - bit) for bit in range(bits)), 0 * changes)
