"""Cross-validation: how well solvers predict readings that they were not given.

Over all positions of an S-matrix plate, the squared error of predicted readings is (N+1)/4 times that of the image.
So held-out readings rank the methods, and tell an image's error, with no ground truth.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product

import numpy as np

from maskraster.recon.arrays import DivergedError, Floats, Ints
from maskraster.recon.preprocessing.placement import misplacement_variance
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.solvers import WIENER, Solver, wiener
from maskraster.recon.threads import in_parallel

Blend = dict[Solver, float]
"""The share of each method in an image."""

FLAT = Solver("flat", "", "")
"""The entrant that predicts no contrast at all."""
READINGS_TO_VALIDATE = 16
_RUN, _ALIKE_IN_A_SWEEP = 20, 5
ENOUGH = 110
"""Held-out readings that fix a mean squared error to about 0.6 dB."""


@dataclass(frozen=True)
class Scores:
    """Per held-out reading, in units of the miss that `wiener` expects there."""

    residuals: dict[Solver, Floats]
    noise: Floats
    """The part of a squared miss that is the reading's own noise."""
    misplacement: Floats
    """What an error of position may add to a squared miss."""
    unit: float
    """The square of that unit for a typical reading, in the terms of the problem last scored."""
    alike: int
    """How many readings in a row say much the same."""
    reach: float
    """How unsure `wiener` was of these readings, against an average position; at most 1.

    It is small where readings crowd into a part of the plane, since those held out then lie beside known ones.
    """

    def __len__(self) -> int:
        return len(self.noise)

    @property
    def independent(self) -> float:
        return len(self) / self.alike

    def of(self, blend: Blend) -> Floats:
        return np.sum([share * self.residuals[solver] for solver, share in blend.items()], axis=0)

    def then(self, later: Scores) -> Scores:
        shared = [solver for solver in later.residuals if solver in self.residuals]
        residuals = {solver: np.append(self.residuals[solver], later.residuals[solver]) for solver in shared}
        noise, misplacement = np.hstack([(each.noise, each.misplacement) for each in (self, later)])
        return replace(later, residuals=residuals, noise=noise, misplacement=misplacement)

    def newest(self, count: int) -> Scores:
        residuals = {solver: residuals[-count:] for solver, residuals in self.residuals.items()}
        return replace(self, residuals=residuals, noise=self.noise[-count:], misplacement=self.misplacement[-count:])

    def error_ratio(self, blend: Blend) -> float:
        """The blend's mean squared error against the one that `wiener` expects of itself.

        A lead over `wiener` fades far from the readings, so it counts only as far as these reach.
        """
        noise, scatter = float(self.noise.mean()), np.sqrt(2 / self.independent)
        expected = max(1 - noise, 1e-6)
        linear, own = (float(np.mean(residuals**2)) - noise for residuals in (self.residuals[WIENER], self.of(blend)))
        # Where noise hides the residuals, the model's word stands; where it does not, the measured residuals do.
        trust = 1 / (1 + ((scatter * (linear + noise)) ** 2 + (0.3 * noise) ** 2) / (0.5 * expected) ** 2)
        linear_error = trust * max(linear, 0) + (1 - trust) * expected
        unsure = scatter * noise + 1e-4
        ratio = linear_error / expected * (max(own, 0) + unsure * usual_ratio(blend)) / (max(linear, 0) + unsure)
        return float(ratio ** np.sqrt(self.reach))


def usual_ratio(blend: Blend) -> float:
    """What `Scores.error_ratio` comes to on ordinary scenes, for when the readings cannot tell."""
    return sum(share * solver.usual_ratio for solver, share in blend.items())


class Fold:
    """Images made from some of the readings, to be scored on others."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.estimates: dict[Solver, Estimate] = {}

    @cached_property
    def linear(self) -> wiener.Linear:
        return wiener.posterior(self.problem)

    def enter(self, solver: Solver) -> Estimate:
        """A method that diverges takes part with a flat image."""
        if solver is WIENER:
            self.estimates[solver] = Estimate(self.linear.image)
        elif solver is FLAT:
            self.estimates[solver] = Estimate(np.zeros(self.problem.sensing.shape))
        elif solver not in self.estimates:
            try:
                self.estimates[solver] = solver.solve(self.problem, live=True)
            except DivergedError:
                self.estimates[solver] = Estimate(np.zeros(self.problem.sensing.shape))
        return self.estimates[solver]

    def scores(self, problem: Problem, held: Ints) -> Scores:
        """On the rows `held` of a problem whose other rows the images have seen."""
        self.enter(WIENER)
        self.enter(FLAT)
        sensing, linear_errors = problem.sensing, self.problem.scale / problem.scale * self.linear.errors
        images = np.array([estimate.image for estimate in self.estimates.values()])
        residuals = problem.values - sensing.forward(self.problem.image_in(problem, images))
        # The drift's estimate moves as readings arrive, and with it the level.
        seen_uniform = sensing.uniform.copy()
        seen_uniform[held] = 0
        residuals -= np.outer(residuals @ seen_uniform, sensing.uniform) / (seen_uniform @ seen_uniform + 1e-12)

        expected = np.mean(sensing.forward(linear_errors)[:, held] ** 2, axis=0)
        size = sensing.gains[held]
        noise = problem.noise_variance[held] + np.sum(problem.nuisance[held] ** 2, axis=1) / 4
        unit = size * np.mean((expected + noise) / size)
        by_solver = dict(zip(self.estimates, residuals[:, held] / np.sqrt(unit), strict=True))
        reach = min(np.mean(expected / size) / np.mean(linear_errors**2), 1)
        alike = _ALIKE_IN_A_SWEEP if _in_sweeps(problem) else 1
        misplacement = misplacement_variance(sensing, self.problem.image_in(problem, self.linear.image))[held]
        return Scores(by_solver, noise / unit, misplacement / unit, float(np.median(unit)), alike, float(reach))


class CrossValidation:
    """Folds of a finished scan, each leaving out another tenth of its readings."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        count = problem.sensing.count
        spare = np.flatnonzero(problem.spare_rows)
        # Along a sweep each reading is all but given by its neighbours, so they are left out together.
        run = _RUN if _in_sweeps(problem) else 1
        runs = np.random.default_rng(0).permutation(count)[spare // run]
        spare = spare[np.argsort(runs, kind="stable")]
        size = min(round(count / 10), ENOUGH)
        folds = 0 if count < READINGS_TO_VALIDATE else int(np.clip(round(ENOUGH * min(run, 2) / size), 1, 5))
        self._held = [spare[fold * size : (fold + 1) * size] for fold in range(folds)]
        self.folds = [Fold(problem.take(np.delete(np.arange(count), held))) for held in self._held]

    def scores(self, *entrants: Solver) -> Scores | None:
        """Of these methods and all that were asked for before. None where there are too few readings."""
        in_parallel(lambda entry: entry[1].enter(entry[0]), product(entrants, self.folds))
        parts = [fold.scores(self._problem, held) for fold, held in zip(self.folds, self._held, strict=True)]
        return reduce(Scores.then, parts) if parts else None

    def mean_square(self, solver: Solver) -> float:
        """Of this method's misses, in the readings' own unit. It compares different problems of the same readings."""
        problem, images = self._problem, in_parallel(lambda fold: fold.enter(solver).image, self.folds)
        pairs = zip(images, self._held, strict=True)
        misses = [(problem.values - problem.sensing.forward(image))[held] for image, held in pairs]
        return problem.scale**2 * float(np.mean(np.square(np.concatenate(misses)))) if misses else 0.0


def _in_sweeps(problem: Problem) -> bool:
    """Whether the readings lie close together along their lines, with gaps between the lines."""
    return problem.sensing.sweeps and problem.sensing.count < 0.9 * problem.sensing.pixels
