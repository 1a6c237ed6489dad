"""Where the plate really was, from the sample's own readings.

Two things give a misplaced plate away. Windows that reach past it lose light, which the image shows as straight lines
along its edge. And a wrong pitch or a turn scrambles fine detail, which a prior that knows edges can bring into focus.
"""

from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.measurements import Measurements
from maskraster.recon.plates import Plate
from maskraster.recon.preprocessing.noise_model import NoiseModel
from maskraster.recon.preprocessing.preparation import Prepared, prepare
from maskraster.recon.preprocessing.rim import SOUND_OVERHANG_CELLS, USUAL_LOSS, WATCHED_DEPTH
from maskraster.recon.preprocessing.spikes import MOST_SHARE
from maskraster.recon.preprocessing.stray_light import (
    can_show_lines,
    lines_of_overhang,
    overhang_cells,
    signed_contrast,
)
from maskraster.recon.problem import DivergedError, Problem
from maskraster.recon.sensing.misplacement import MisplacedPlateSensing, Misplacement, lost_cells
from maskraster.recon.solvers import LEARNED
from maskraster.recon.validation.comparison import predicts_better
from maskraster.recon.validation.folds import Fold

MISALIGNED = "misaligned"
REMAINING_CELLS = 0.4
"""The error of a fitted position. The light lost tells only the product of a part of a cell and the contrast."""
_EVIDENCE = 5.0
"""Nats for lines along the edges, from which an overhang is worth fitting."""
_HARMLESS_CELLS = 0.35
"""Of distortion at the plate's corners. With a quiet detector, a sound rig's stray light is fitted as up to 0.3."""
_LEAD = 3.0
"""Nats by which an overhang must beat any lines along the edges, to need no further test."""
_LEAD_ALONE = 10.0
"""The same with no other evidence. Sound rigs have reached 8.4, and half a cell gives 8 to 20."""
_PULL = 3.0
"""Standard deviations of the misfit's slope, from which a wrong pitch or a turn is worth fitting."""
_OFFSETS = np.stack(np.meshgrid(*2 * [np.arange(-5, 5.01, 0.25)], indexing="ij"), axis=-1).reshape(-1, 2)
_STEPS = np.array([0.3, 0.3, 0.7, 0.2, 0.3])
"""How far one round is likely to move each of `_Guess.cells`. Most often both axes have the same wrong pitch."""
_STRETCHES = (0.0, 0.5, 1.0)
"""Cells at the plate's edge, from which the fit starts. A round reaches about half a cell."""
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


def find_realignment(prepared: Prepared, now: Fold) -> Realignment | None:
    """Fit the plate's offset, pitch and turn, if the readings clearly show that they are wrong.

    Parameters
    ----------
    prepared, now
        The readings as the rig believes them to be, and the fold that holds their images.

    Returns
    -------
    None for a sound rig, and for readings that were not taken through a plate.
    """
    measurements = prepared.measurements
    sensing = measurements.sensing
    if not can_show_lines(sensing):
        return None
    some = np.sort(np.random.default_rng(0).permutation(sensing.count)[: max(_READINGS, sensing.pixels // 5)])
    sample = measurements.take(some)
    starts, lead = [_Guess(np.zeros(len(_STEPS)), 0.0)], -np.inf
    overhangs = overhang_cells(prepared.problem, now.enter(LEARNED).image)
    # Lost light shows as lines along the image's edges, or is so gross that the readings there pass for spikes.
    # Not so in sweeps, where a slight error of position makes spikes at any steep edge.
    spikes = prepared.rejected[sensing.rim_curves().any(axis=1) & (not sensing.sweeps)]
    shows_lines = prepared.overhang_evidence > _EVIDENCE and np.abs(overhangs).max() > SOUND_OVERHANG_CELLS
    # Or the noise model has taken it out, as it does stray light, though it is too much along both axes.
    taken_out = np.resize(-prepared.rim_losses, (2, 2)) / signed_contrast(prepared.problem, now.enter(LEARNED).image)
    lost_both_ways = taken_out.max(axis=1).min() > SOUND_OVERHANG_CELLS or (
        shows_lines and overhangs.max(axis=1).min() > SOUND_OVERHANG_CELLS
    )
    if shows_lines or lost_both_ways or spikes.sum() > 2 + MOST_SHARE * len(spikes) / 2:
        starts, lead = _from_lost_light(sample)
    elif sensing.sweeps and np.abs(overhangs).max() > 2 * USUAL_LOSS and (clear := _clear_overhang(prepared, some)):
        starts, lead = clear
    elif _pull(prepared, now) < _PULL:
        return None
    if len(starts) > 1:
        starts = [min((_focused(sample, start, _TRIAL_ROUNDS) for start in starts), key=lambda guess: guess.doubt)]
    found = _focused(sample, starts[0], _ROUNDS).realignment(sensing.shape)
    # A thin frame round the sample reads much like an overhang. But free lines explain it as well, and it seems to
    # add light along one axis, whereas the plate's own frame takes light away along both.
    if (lead > _LEAD and found.contrast * prepared.problem.level > 0) or lost_both_ways:
        return found
    counted = found.misplacement if lead > -np.inf else replace(found.misplacement, offset=(0.0, 0.0))
    if counted.worst_cells(sensing.shape) < _HARMLESS_CELLS:
        return None
    return found if predicts_better(prepare(found.applied(sample)), prepare(sample)) else None


def doubtful_lines(prepared: Prepared, now: Fold) -> Floats | float:
    """Lines along the edges that may be the sample's or may be lost light. They count as error."""
    problem = prepared.problem
    if not can_show_lines(problem.sensing) or prepared.overhang_evidence <= _EVIDENCE:
        return 0.0
    return problem.scale * lines_of_overhang(problem, now.enter(LEARNED).image)


def _clear_overhang(prepared: Prepared, readings: Ints) -> tuple[list[_Guess], float] | None:
    """A net meets the rim in too few places to give evidence of lines, so there an overhang must speak for itself.

    Spikes are left out, since one of them on the rim would outweigh the other few.
    """
    starts, lead = _from_lost_light(prepared.measurements.take(readings[~prepared.rejected[readings]]))
    # A large offset would bring many readings onto the frame, and so give that evidence.
    plausible = (
        starts[0].contrast * prepared.problem.level > 0 and np.abs(starts[0].cells[:2]).max() < WATCHED_DEPTH / 2
    )
    return (starts, lead) if lead > _LEAD_ALONE and plausible else None


def _from_lost_light(measurements: Measurements) -> tuple[list[_Guess], float]:
    """For each of a few pitches, the most probable offset under a contrast of the likely size.

    Also returns the nats by which the best of them beats any lines along the edges, such as a frame would draw.
    """
    sensing = measurements.sensing
    assert sensing.plate
    model = NoiseModel(measurements, with_rim=False)
    fit, _ = model.fitted(None)
    of_lines = fit.gain_from(sensing.rim_curves(WATCHED_DEPTH) / model.rim_size)[0]
    guesses = {}
    for stretch in _STRETCHES:
        stretched = _Guess(np.array([0, 0, stretch, 0, 0]), 0.0).realignment(sensing.shape).misplacement
        positions = stretched.of(sensing.positions, sensing.shape)[:, None] + _OFFSETS
        losses = model.contrast * lost_cells(sensing.plate, positions)
        information, overlap = 1 + np.sum(losses * fit.whiten(losses), axis=0), fit.weights @ losses
        evidence = (overlap**2 / information - np.log(information)) / 2
        best = evidence.argmax()
        share, offset = -overlap[best] / information[best], _OFFSETS[best]
        contrast = float(share * model.contrast * model.unit)
        guesses[evidence[best]] = _Guess(np.r_[offset, stretch, 0, 0], contrast)
    most = max(guesses)
    return [guess for evidence, guess in guesses.items() if most - evidence <= 0.1 * abs(most)], most - of_lines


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
