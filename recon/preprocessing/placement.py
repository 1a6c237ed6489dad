"""The error of misplaced readings, which is large only where the readings change quickly with position."""

import numpy as np
from scipy import ndimage

from maskraster.recon.arrays import Floats
from maskraster.recon.measurements import USUAL_PLACEMENT_CELLS
from maskraster.recon.sensing import Sensing
from maskraster.recon.sensing.scanned import ScannedSensing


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


def is_swept_behind_a_plate(sensing: Sensing) -> bool:
    """Under a spot the readings are the image itself, whose edges would pass for errors of position."""
    return sensing.sweeps and not sensing.is_settled and not sensing.is_spot


def unseen_error_of_sweeps(sensing: Sensing, values: Floats) -> float:
    """The variance that detail within a cell adds to readings on the move. Crossings share it, and cannot show it."""
    return (
        USUAL_PLACEMENT_CELLS**2 * float(np.mean(np.diff(values) ** 2)) / 2 if is_swept_behind_a_plate(sensing) else 0.0
    )


def misplacement_variance(sensing: Sensing, image: Floats) -> Floats:
    """For each reading of this image, the squared error that a usual error of position would cause."""
    if not isinstance(sensing, ScannedSensing) or sensing.is_spot:
        return np.zeros(sensing.count)
    plane = sensing.everywhere().forward(image).reshape(sensing.shape)
    return USUAL_PLACEMENT_CELLS**2 * squared_slopes(plane).ravel()[sensing.place_labels()]


def squared_slopes(image: Floats) -> Floats:
    """The mean of those on either side, summed over both axes."""
    padded = np.pad(image, 1, mode="edge")
    neighbours = padded[2:, 1:-1], padded[:-2, 1:-1], padded[1:-1, 2:], padded[1:-1, :-2]
    return np.sum((neighbours - image) ** 2, axis=0) / 2
