"""Where the plate really was, from the sample's own readings.

Two things give a misplaced plate away. Windows that reach past it lose light, which the image shows as straight lines
along its edge. And a wrong pitch or a turn scrambles fine detail, which a prior that knows edges can bring into focus.
"""

from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.arrays import DivergedError, Floats
from maskraster.recon.diagnosis.lost_light import HARMLESS_CELLS, LostLight
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import Plate
from maskraster.recon.preprocessing.preparation import Prepared, prepare
from maskraster.recon.preprocessing.stray_light import (
    lines_of_overhang,
)
from maskraster.recon.problem import Problem
from maskraster.recon.sensing.misplacement import MisplacedPlateSensing, Misplacement
from maskraster.recon.solvers import LEARNED
from maskraster.recon.validation.comparison import predicts_better
from maskraster.recon.validation.folds import Fold

MISALIGNED = "misaligned"
REMAINING_CELLS = 0.4
"""The error of a fitted position. The light lost tells only the product of a part of a cell and the contrast."""
_EVIDENCE = 4.0
"""Nats, from which light that is lost at the plate's edges is believed (`benchmarks/diagnosis.py`)."""
_PULL = 3.0
"""Standard deviations of the misfit's slope, from which a wrong pitch or a turn is worth fitting."""
_STEPS = np.array([0.3, 0.3, 0.7, 0.2, 0.3])
"""How far one round is likely to move each of `_Guess.cells`. Most often both axes have the same wrong pitch."""
_TRIAL_ROUNDS, _ROUNDS = 2, 5
_READINGS = 500
"""So many settle the question, or a fifth of all positions if that is more."""


@dataclass(frozen=True)
class Realignment:
    """A fitted misplacement, which can be applied to more readings of the same scan."""

    misplacement: Misplacement
    contrast: float
    """Of the image's level against closed cells, in the image's units."""

    def applied(self, measurements: Measurements) -> Measurements:
        """The readings with the positions that the plate really had."""
        sensing = measurements.sensing
        assert sensing.plate
        misplaced = MisplacedPlateSensing(sensing.plate, sensing.footprints, self.misplacement)
        return replace(
            measurements,
            sensing=misplaced,
            values=measurements.values + self.contrast * misplaced.rim_curves()[:, 0],
            placement_cells=REMAINING_CELLS,
            corrected=(*measurements.corrected, MISALIGNED),
        )


@dataclass(frozen=True)
class _Guess:
    cells: Floats
    """The offset down and across; then what a common stretch, an unequal stretch and a turn add at the plate's edge."""
    contrast: float
    doubt: float = np.inf
    """The error that the learned prior expects of its image under this guess."""

    def realignment(self, shape: tuple[int, int]) -> Realignment:
        down, across, *distortions = self.cells.tolist()
        common, unequal, turn = (cells / (np.mean(shape) / 2) for cells in distortions)
        return Realignment(Misplacement((down, across), (common + unequal, common - unequal), turn), self.contrast)


def find_realignment(prepared: Prepared, now: Fold, lost: LostLight) -> Realignment | None:
    """Fit the plate's offset, pitch and turn, if the readings clearly show that they are wrong.

    Parameters
    ----------
    prepared, now
        A bare plate's readings as the rig believes them to be, and the fold that holds their images.
    lost
        What those near the plate's edges say.

    Returns
    -------
    None for a sound rig.
    """
    measurements, shape = prepared.measurements, prepared.problem.sensing.shape
    if shows_lines := lost.of_anything > _EVIDENCE:
        starts = [_Guess(np.r_[each.offset, each.stretch, 0, 0], each.contrast) for each in lost.overhangs]
    elif _pull(prepared, now) > _PULL:
        starts = [_Guess(np.zeros(len(_STEPS)), 0.0)]
    else:
        return None
    some = np.random.default_rng(0).permutation(len(measurements))[: max(_READINGS, shape[0] * shape[1] // 5)]
    sample = measurements.take(np.sort(some))
    if len(starts) > 1:
        starts = [min((_focused(sample, start, _TRIAL_ROUNDS) for start in starts), key=lambda guess: guess.doubt)]
    found = _focused(sample, starts[0], _ROUNDS).realignment(shape)
    # An image with lines predicts held-out readings as well as lost light does, so that test cannot confirm it.
    if lost.of_overhang > _EVIDENCE:
        return found
    counted = found.misplacement if shows_lines else replace(found.misplacement, offset=(0.0, 0.0))
    if counted.worst_cells(now.enter(LEARNED).image) < HARMLESS_CELLS:
        return None
    return found if predicts_better(prepare(found.applied(sample)), prepare(sample)) else None


def doubtful_lines(now: Fold, lost: LostLight) -> Floats | float:
    """Lines along the edges that may be the sample's or may be lost light. They count as error."""
    if lost.of_anything <= _EVIDENCE:
        return 0.0
    return now.problem.scale * lines_of_overhang(now.problem, now.enter(LEARNED).image)


def _pull(prepared: Prepared, now: Fold) -> float:
    """How clearly what a sharp image leaves unexplained points to a stretch or a turn, in standard deviations."""
    problem, image = prepared.problem, now.enter(LEARNED).image
    slopes = _slopes(problem.sensing.plate, problem, image, _Guess(np.zeros(len(_STEPS)), 0.0), (2, 4))
    misfit = problem.values - problem.sensing.forward(image)
    misfit -= problem.nuisance @ np.linalg.lstsq(problem.nuisance, misfit)[0]
    return float(np.max(np.abs(misfit @ slopes) / (misfit.std() * np.linalg.norm(slopes, axis=0) + 1e-300)))


def _focused(measurements: Measurements, guess: _Guess, rounds: int) -> _Guess:
    """Gauss-Newton rounds, in each of which the learned prior finds the image with the geometry left free."""
    shape = measurements.sensing.shape
    prepared = prepare(guess.realignment(shape).applied(measurements))
    try:
        image = prepared.problem.in_own_units(LEARNED.solve(prepared.problem, live=True).image)
        for number in range(rounds):
            if number:
                prepared = prepare(guess.realignment(shape).applied(measurements), prepared.start)
            problem = prepared.problem
            slopes = _slopes(
                measurements.sensing.plate, problem, (image - problem.level) / problem.scale, guess, range(len(_STEPS))
            )
            free = np.column_stack([slopes * _STEPS, -problem.sensing.rim_curves(), problem.nuisance])
            estimate = LEARNED.solve(replace(problem, nuisance=free), live=True)
            weighted = free.T / problem.noise_variance
            misfit = problem.values - problem.sensing.forward(estimate.image)
            amounts = np.linalg.solve(weighted @ free + np.eye(len(weighted)), weighted @ misfit)
            assert estimate.std is not None
            guess = _Guess(
                guess.cells + _STEPS * amounts[: len(_STEPS)],
                guess.contrast + problem.scale * (amounts[len(_STEPS)] - prepared.rim_losses.sum()),
                problem.scale * float(np.sqrt(np.mean(estimate.std**2))),
            )
            image = problem.in_own_units(estimate.image)
    except DivergedError:
        pass  # the last guess stands
    return guess


def _slopes(
    plate: Plate | None, problem: Problem, image: Floats, guess: _Guess, which: tuple[int, ...] | range
) -> Floats:
    """(count, len(which)): how the readings of this image change with each cell of misplacement."""
    sensing = problem.sensing
    assert plate

    def readings(change: Floats) -> Floats:
        misplacement = replace(guess, cells=guess.cells + change).realignment(sensing.shape).misplacement
        moved = MisplacedPlateSensing(plate, sensing.footprints, misplacement)
        return moved.forward(image) - guess.contrast / problem.scale * moved.rim_curves()[:, 0]

    return np.column_stack([5 * (readings(step) - readings(-step)) for step in 0.1 * np.eye(len(_STEPS))[list(which)]])
