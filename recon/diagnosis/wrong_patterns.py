"""Readings taken with other patterns than those given: transposed, mirrored, or from another plate.

Any readings fit some image, and an S-matrix's flat spectrum even gives the wrong image the right power spectrum.
But its phases are random, so it has no edges. A mix-up is suspected if undoing it brings edges out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from maskraster.recon.arrays import Floats
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import Plate, refolded
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import PatternSensing, PlateSensing, Sensing
from maskraster.recon.solvers import wiener
from maskraster.recon.spectrum import from_cosines, to_cosines

STRUCTURE = 6.0
"""Standard deviations from a random field, past which an image has structure."""
_READINGS = 600
"""So many settle the question, or a fifth of all positions if that is more."""


@dataclass(frozen=True)
class WrongPatterns:
    kind: str
    cause: str
    undo: Callable[..., Sensing]


def find_wrong_patterns(measurements: Measurements, problem: Problem, linear_image: Floats) -> WrongPatterns | None:
    sensing = problem.sensing
    if min(sensing.shape) < 8:
        return None
    if not sensing.is_scanned:
        return _scrambled_patterns(problem)
    if not (plate := sensing.plate) or (structure := _edginess(linear_image)) > 2 * STRUCTURE:
        return None
    enough = max(_READINGS, sensing.pixels // 5)

    def undone(suspicion: WrongPatterns) -> Problem:
        if plate.is_s_matrix():  # level, noise and spectrum came out right whatever the plate
            return replace(
                first := problem.take(np.arange(sensing.count)[:enough]), sensing=suspicion.undo(first.sensing)
            )
        readings = measurements.take(np.arange(len(measurements))[:enough])
        return prepare(replace(readings, sensing=suspicion.undo(readings.sensing))).problem

    scores = {suspicion: _edginess(wiener.image(undone(suspicion))) for suspicion in _other_plates(plate)}
    best = max(scores, key=lambda suspicion: scores[suspicion])
    # Edges along an axis survive a mirroring, so what is there already must be far surpassed.
    return best if scores[best] > STRUCTURE / 2 + 2 * max(structure, 0) else None


def _other_plates(plate: Plate) -> Iterator[WrongPatterns]:
    def on(other: Plate) -> Callable[[PlateSensing], Sensing]:
        return lambda sensing: PlateSensing(other, sensing.footprints)

    yield WrongPatterns(
        "transposed", "rows and columns exchanged: the stage's axes are swapped or the plate is turned", _swapped
    )
    for cells, how in (
        (plate.cells[::-1], "mirrored top to bottom"),
        (plate.cells[:, ::-1], "mirrored left to right"),
        (plate.cells[::-1, ::-1], "turned by 180°"),
    ):
        if not _is_shifted(other := Plate(cells), plate):
            yield WrongPatterns("wrong-plate", f"the plate {how}, or the stage running the other way", on(other))
    for other in refolded(plate):
        layout = f"{other.folding()} folding" if other.is_s_matrix() else "layout by rows"
        yield WrongPatterns("wrong-plate", f"another plate: the same sequence in its {layout}", on(other))


def _is_shifted(plate: Plate, other: Plate) -> bool:
    """Such a plate only shifts the image round, so the readings cannot speak for either."""
    first, second = (np.fft.fft2(each.window(0, 0)) for each in (plate, other))
    return bool(np.fft.ifft2(first * second.conj()).real.max() > plate.window(0, 0).sum() - 0.5)


def _swapped(sensing: PlateSensing) -> PlateSensing:
    """Positions past the shorter side wrap round, as they would on a cyclic plate."""
    (rows, cols), footprints = sensing.shape, sensing.footprints.tocoo()
    col, row = np.divmod(footprints.col, cols)
    cells = row % rows * cols + col % cols
    return sensing.with_footprints(sparse.csr_array((footprints.data, (footprints.row, cells)), footprints.shape))


def _scrambled_patterns(problem: Problem) -> WrongPatterns | None:
    """Flattened by columns and rebuilt by rows, or the reverse. Square ones would merely transpose the image."""
    rows, cols = problem.sensing.shape
    if rows == cols:
        return None

    def by_columns(images: Floats) -> Floats:
        return images.reshape(-1, cols, rows).swapaxes(1, 2)

    def by_rows(images: Floats) -> Floats:
        return images.reshape(-1, rows, cols).swapaxes(1, 2).reshape(-1, rows, cols)

    seen = problem.sensing.adjoint(problem.values / problem.sensing.gains)
    given = _smoothness(seen)
    gains = {order: _smoothness(order(seen)[0]) - given for order in (by_columns, by_rows)}
    order = max(gains, key=lambda order: gains[order])
    if gains[order] < 0:
        return None
    cause = "transposed patterns: they were flattened in one order, by rows or by columns, and rebuilt in the other"
    return WrongPatterns("transposed", cause, lambda sensing: PatternSensing(order(sensing.matrix())))


def _smoothness(image: Floats) -> float:
    """The mean correlation of a pixel with the 8 around it."""
    image = image - image.mean()
    around = sliding_window_view(np.pad(image, 1), (3, 3)).sum(axis=(2, 3)) - image
    return float(np.mean(image * around) / (8 * image.var() or 1))


def _edginess(image: Floats) -> float:
    """How unevenly the gradient is spread, in standard deviations of random fields with the same spectrum."""
    amounts = to_cosines(image)
    signs = np.random.default_rng(0).choice([-1, 1], (24, *image.shape))
    fields = np.vstack([image[None], from_cosines(amounts * signs)])
    slopes = np.hypot(*np.gradient(fields, axis=(1, 2))) + 1e-300
    unevenness = np.log(np.mean(slopes**2, axis=(1, 2)) + 1e-300) / 2 - np.mean(np.log(slopes), axis=(1, 2))
    return float((unevenness[0] - unevenness[1:].mean()) / (unevenness[1:].std() or 1))
