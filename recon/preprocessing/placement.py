"""The error of readings taken on the move, which is large only where the readings change quickly with position."""

import numpy as np
from scipy import ndimage

from maskraster.recon.arrays import Floats
from maskraster.recon.sensing import Sensing


def local_change(sensing: Sensing, values: Floats) -> Floats:
    """For each reading, the variance of the others within one cell of it, scaled to a mean of one.

    An error of timing or position, and detail within a cell, both put a reading off by a share of that change.
    """
    places = sensing.place_labels()

    def of_neighbours(numbers: Floats) -> Floats:
        plane = np.bincount(places, numbers, sensing.pixels).reshape(sensing.shape)
        return ndimage.correlate(plane, np.ones((3, 3)), mode="constant").ravel()[places] - numbers

    count, total, squares = (of_neighbours(values**power) for power in range(3))
    variance = np.maximum(squares - total**2 / np.maximum(count, 1), 0) / np.maximum(count - 1, 1)
    return variance / (variance.mean() or 1)
