"""Array types, and the error raised for arrays that cannot be used."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Shape = tuple[int, int]


class InputError(ValueError):
    """The input cannot be used. The message names the cause and is fit to show to an operator."""
