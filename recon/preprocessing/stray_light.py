"""Taking the stray light of a sound rig out of the readings, where an image shows it.

Light from just beyond the field stop is coded like the opposite edge of the image, and is lost where a window meets
the frame (see `rim`). Both draw faint straight lines along the image's edges, which a full scan would reproduce.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.plates import Plate
from maskraster.recon.preprocessing.preparation import Prepared
from maskraster.recon.preprocessing.rim import MOST_STRAY_LOSS, SOUND_OVERHANG_CELLS, WATCHED_DEPTH, likely_contrast
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import PlateSensing, Sensing
from maskraster.recon.solvers.direct import least_squares

USUAL_LINE = 0.1
"""The contrast of such a line (rms) against the image's standard deviation."""
_OWN_LINE = 5.0
"""A line so many times stronger is the sample's own."""
_ALIKE = 6
"""Pixels along an edge whose roughness says much the same."""


def can_show_lines(sensing: Sensing) -> bool:
    """Whether these are a bare plate's readings, of an image that has room for more than its edges."""
    return sensing.plate is not None and min(sensing.shape) >= 4 * WATCHED_DEPTH


def without_stray_light(prepared: Prepared, image: Floats) -> Prepared:
    """The readings less as much of each line as leaves their sharp `image` smoothest across its edges."""
    problem, sensing = prepared.problem, prepared.problem.sensing
    lines, curves = _lines(sensing)
    loss = min(
        float(np.abs(prepared.rim_losses).max(initial=0)), MOST_STRAY_LOSS * abs(signed_contrast(problem, image))
    )
    usual = np.hypot(USUAL_LINE * image.std(), loss / 2) + 1e-12
    overlaps = np.tensordot(lines, lines, ((1, 2), (1, 2)))
    strengths = overlaps @ _contrasts(lines, image, np.ptp(image) + 1e-12) / overlaps.diagonal()
    amounts = _contrasts(lines, image, usual) * np.exp(-((strengths / (_OWN_LINE * usual)) ** 4))
    losses = amounts[4:] + (prepared.rim_losses if prepared.rim_losses.size else 0)
    problem = replace(problem, values=problem.values - amounts @ curves)
    return replace(prepared, problem=problem, rim_losses=losses, stray_lines=tuple(amounts[:4]))


def lines_of_overhang(problem: Problem, image: Floats) -> Floats:
    """The lines in the sharp image that more than a sound rig's overhang would draw, in the problem's units."""
    lines, curves = (each[4:] for each in _lines(problem.sensing))
    undrawn = np.linalg.lstsq(curves.T, problem.values - problem.sensing.forward(image))[0]
    contrasts = _contrasts(lines, image, np.ptp(image) + 1e-12) + undrawn
    return np.tensordot(contrasts * (-contrasts / signed_contrast(problem, image) > SOUND_OVERHANG_CELLS), lines, 1)


def signed_contrast(problem: Problem, image: Floats) -> float:
    """The likely one of this image against closed cells, in the problem's units."""
    return np.copysign(likely_contrast(problem.level / problem.scale, max(float(image.std()), 1)), problem.level)


def _contrasts(lines: Floats, image: Floats, usual: float | np.floating) -> Floats:
    """Reweighted least squares for the least absolute roughness, so that the sample's own edges have little say."""
    roughness, causes = _roughness(image[None])[0], _roughness(lines)
    amounts = np.zeros(len(lines))
    for _ in range(12):
        left = np.abs(roughness - amounts @ causes)
        weighted = causes / (_ALIKE * (left.mean() + 1e-12) * (left + 0.1 * left.mean() + 1e-12))
        amounts = np.linalg.solve(weighted @ causes.T + np.eye(len(lines)) / usual**2, weighted @ roughness)
    return amounts


def _lines(sensing: Sensing) -> tuple[Floats, Floats]:
    """Each line as an image and as readings: the four that are coded, then the four that are lost."""
    assert sensing.plate
    lines = _line_images(sensing.plate)
    return lines, np.vstack([sensing.forward(lines[:4]), sensing.rim_curves().T])


@lru_cache(maxsize=2)
def _line_images(plate: Plate) -> Floats:
    coded = np.zeros((4, *plate.shape))
    coded[0, 0] = coded[1, -1] = coded[2, :, 0] = coded[3, :, -1] = 1
    everywhere = PlateSensing.settled(plate, np.argwhere(np.ones(plate.shape)))
    # A few steps invert an S-matrix, and of any other plate what it shows clearly.
    drawn = [
        least_squares(everywhere, lost - lost.mean(), np.ones(plate.pixels), 8) for lost in everywhere.rim_curves().T
    ]
    return np.vstack([coded, drawn])


def _roughness(images: Floats) -> Floats:
    """(images, places): second differences down and across."""
    return np.hstack([np.diff(images, 2, axis).reshape(len(images), -1) for axis in (1, 2)])
