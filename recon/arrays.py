"""Array types, and the errors raised for arrays that give no image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Shape = tuple[int, int]


class InputError(ValueError):
    """The input cannot be used. The message names the cause and is fit to show to an operator."""


class DivergedError(ArithmeticError):
    """The solver found no image that explains the readings."""
