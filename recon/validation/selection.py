"""The final image: by one method, or by the blend of methods that best predicts held-out readings."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from maskraster.recon.arrays import DivergedError, Floats
from maskraster.recon.preprocessing.preparation import SQUARED_NORMAL_MEDIAN
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.solvers import BAYES, BINARY, LEARNED, MEASURED, SOLVERS, WIENER, Solver
from maskraster.recon.solvers.measured import measured_image
from maskraster.recon.threads import in_parallel, meanwhile
from maskraster.recon.two_level.fit import TwoLevelFit
from maskraster.recon.validation.folds import FLAT, Blend, CrossValidation, Fold, Scores

BLENDED = tuple(solver for solver in SOLVERS if solver.handicap is not None)
"""The first is the favourite."""
LEAST_SHARE = 0.12
_SURPRISE = 2.0
"""A squared error so many times the expected one is more than held-out readings misjudge it by."""
_LUCKY_LEAD = 10.0
"""Nats. An image leads a flat one by less where it has only followed drift."""
_ABRUPT_UP_TO = 0.7
"""The share of all positions past which two-level recovery survives the loss of a tenth of the readings."""


@dataclass(frozen=True)
class Outcome:
    estimate: Estimate
    blend: Blend
    scores: Scores | None
    """None where nothing was held out."""

    @property
    def leader(self) -> Solver:
        """The solver with the largest share."""
        return next(iter(self.blend))

    @property
    def signal_log_odds(self) -> float:
        """That there is an image at all, by how much better than a flat one it predicts held-out readings."""
        if self.estimate.text is not None:
            return np.inf
        if not self.scores:
            return -np.inf
        flat, own = (
            np.mean(residuals**2) + 1e-300 for residuals in (self.scores.residuals[FLAT], self.scores.of(self.blend))
        )
        return float(self.scores.independent / 2 * np.log(flat / own)) - _LUCKY_LEAD


def by_solver(problem: Problem, solver: Solver) -> Outcome:
    estimate = solver.solve(problem)
    return Outcome(
        estimate, {solver: 1.0}, CrossValidation(problem).scores(solver) if solver.error == "held-out" else None
    )


def as_measured(now: Fold, live: bool = False) -> Outcome:
    """A complete raster's own values, with the text of any QR code in them."""
    code = decoded(now.problem, live)
    estimate = measured_image(now.problem, now.linear.image, now.linear.errors)
    return Outcome(replace(estimate, text=code.text if code else None), {MEASURED: 1.0}, None)


def decoded(problem: Problem, live: bool) -> Estimate | None:
    """The image as a QR code, if one decodes."""
    code = _code(problem, live)
    return code.estimate if code and code.estimate.text is not None else None


def _code(problem: Problem, live: bool) -> TwoLevelFit | None:
    from maskraster.recon.two_level.qr.solver import fit_code  # slow to import

    return fit_code(problem, live=live)


def noise_factor(problem: Problem, solver: Solver) -> float:
    """For readings without repeats: the factor on their estimated noise variance that predicts them best.

    To a stationary prior, fine detail and noise look alike. A prior that knows edges can partly tell them apart.
    """
    errors = {}
    for factor in (1, 0.1, 10):
        scores = CrossValidation(replace(problem, noise_variance=factor * problem.noise_variance)).scores(solver)
        if scores is None:
            return 1
        errors[factor] = np.mean(scores.residuals[solver] ** 2) * scores.unit * (1 if factor == 1 else 1.03)
    return min(errors, key=lambda factor: errors[factor])


def by_best_blend(problem: Problem) -> Outcome:
    """`bayes` and `binary` are slow, and are tried only where the favourite leaves them a chance."""
    code = _code(problem, live=False)
    if code and code.estimate.text is not None:
        return Outcome(code.estimate, {BINARY: 1.0}, None)
    with meanwhile(lambda: LEARNED.solve(problem)) as by_favourite:  # it is nearly always wanted
        return _validated(problem, code, by_favourite)


def _validated(problem: Problem, code: TwoLevelFit | None, by_favourite: Future[Estimate]) -> Outcome:
    from maskraster.recon.two_level import binary  # slow to import

    validation = CrossValidation(problem)
    if (scores := validation.scores(*(solver for solver in BLENDED if solver is not BAYES))) is None:
        return Outcome(by_favourite.result(), {LEARNED: 1.0}, None)
    fold = validation.folds[0]
    favourite, linear_variance = fold.enter(LEARNED), float(np.mean(fold.linear.errors**2))
    variance = scores.error_ratio({LEARNED: 1.0}) * linear_variance
    if favourite.std is None or not variance < min(_SURPRISE * float(np.mean(favourite.std**2)), linear_variance):
        scores = validation.scores(BAYES) or scores
    blend = best_blend(scores)
    with suppress(DivergedError):
        if _distance_from_two_levels(favourite.image) < _SURPRISE * variance:
            two_level = binary.better_of(code, problem)
            if not binary.leaves_grey(problem, two_level.estimate.image) and _two_levels_win(
                two_level.held_out_variance, problem, validation, scores, blend
            ):
                return Outcome(two_level.estimate, {BINARY: 1.0}, None)
    return Outcome(_blended(problem, blend, by_favourite), blend, scores)


def within_reach(outcome: Outcome, now: Fold) -> Outcome:
    """A blend, drawn towards the `wiener` image if it lies further from it than the truth can.

    Held-out readings cannot show what a prior invents where nothing was read, such as a line along the image's edge.
    """
    if not outcome.scores or outcome.leader.handicap is None:
        return outcome
    linear, image = now.linear.image, outcome.estimate.image
    variance = max(outcome.scores.error_ratio({WIENER: 1.0}), 1) * np.mean(now.linear.errors**2)
    if (excess := np.var(image - linear) / (_SURPRISE * variance)) <= _SURPRISE:
        return outcome
    share = float(excess**-0.5)
    blend = {solver: share * part for solver, part in outcome.blend.items()}
    blend[WIENER] = blend.get(WIENER, 0) + 1 - share
    estimate = replace(outcome.estimate, image=linear + share * (image - linear))
    return Outcome(estimate, dict(sorted(blend.items(), key=lambda entry: -entry[1])), outcome.scores)


def _distance_from_two_levels(image: Floats) -> float:
    """The mean square from the nearest image of two levels. If the sample has two, it is at most the image's error."""
    values = np.sort(image - image.mean(), axis=None)
    below = np.arange(1, len(values))
    return float(values.var() - np.max(np.cumsum(values)[:-1] ** 2 / (below * below[::-1])))


def _blended(problem: Problem, blend: Blend, by_favourite: Future[Estimate]) -> Estimate:
    """A blend's std says only where the error lies; held-out readings set its size."""
    estimates = in_parallel(lambda solver: by_favourite.result() if solver is LEARNED else solver.solve(problem), blend)
    if len(blend) == 1:
        return estimates[0]
    image, variance = np.zeros((2, *problem.sensing.shape))
    for share, estimate in zip(blend.values(), estimates, strict=True):
        image += share * estimate.image
        variance += share * relative_variance(estimate)
    return Estimate(image, np.sqrt(variance))


def relative_variance(estimate: Estimate) -> Floats:
    """With a mean of one."""
    if estimate.std is None or not estimate.std.any():
        return np.ones_like(estimate.image)
    return estimate.std**2 / np.mean(estimate.std**2)


def best_blend(scores: Scores) -> Blend:
    """The posterior mean of the shares, given the residuals and a prior that leans to the favourite."""
    scored = [solver for solver in BLENDED if solver in scores.residuals]
    steps = np.array([split for split in product(range(21), repeat=len(scored)) if sum(split) == 20]) / 20
    residuals = steps @ [scores.residuals[solver] for solver in scored]
    # At a steep edge a miss says more of the reading's position than of the image. And a method can follow errors of
    # position as if they were detail, so a lead that is smaller than they are says little.
    usual = np.median(residuals**2, axis=1).min() / SQUARED_NORMAL_MEDIAN + 1e-12
    squares = np.average(residuals**2, axis=1, weights=1 / (usual + scores.misplacement))
    handicaps = steps @ np.array([solver.handicap for solver in scored])
    log_odds = -handicaps - scores.independent / 2 * np.log(squares + scores.misplacement.mean() + 1e-12)
    shares = np.average(steps, axis=0, weights=np.exp(log_odds - log_odds.max()))
    shares[shares < LEAST_SHARE] = 0
    ranked = sorted(zip(scored, shares / shares.sum(), strict=True), key=lambda entry: -entry[1])
    return {solver: float(share) for solver, share in ranked if share}


def _two_levels_win(
    claimed_variance: float, problem: Problem, validation: CrossValidation, scores: Scores, blend: Blend
) -> bool:
    """Message passing states its own leave-one-out error, but can talk itself into a wrong image, so it is tested.

    Only a strong claim goes untested: near half of the readings, leaving a tenth out would lose a true solution.
    """
    grey = np.mean(scores.of(blend) ** 2)
    claim = claimed_variance / (grey * scores.unit + 1e-300)
    share = problem.sensing.count / problem.sensing.pixels
    overwhelming = 0.0 if share > _ABRUPT_UP_TO else 0.25 if share > 0.4 else 0.05
    if not overwhelming <= claim < 1:
        return bool(claim < 1)
    tested = validation.scores(BINARY) or scores
    lead = tested.of(blend) ** 2 - tested.residuals[BINARY] ** 2
    return bool(lead.mean() > lead.std() / np.sqrt(tested.independent))


def name_of(blend: Blend) -> str:
    if len(blend) == 1:
        return next(iter(blend)).name
    return " + ".join(f"{solver.name} {100 * share:.0f} %" for solver, share in blend.items())
