"""The fine half of alignment: robust least squares over the stage's errors and all that might mimic them."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.misalignment import FinePlate, Misalignment, without
from maskraster.recon.calibration.orientation import Guess
from maskraster.recon.calibration.target import Placement, from_centre, openings_seen
from maskraster.recon.plates import Plate

FINE = 3
_SHARPEST = 0.5 / FINE
"""The least blur that the fine grid renders smoothly, in cells."""
_ASIDE = 0.3
"""Cells from the guess at which a fit starts. On whole cells the readings have a kink, where it can stick."""

# The stage's parameters come first. The rest shape the light, and are fitted only so as not to be taken for them.
CENTRE, AXES, PLAY = slice(0, 2), slice(2, 6), slice(6, 8)
_MEMORY = 8
"""The share of the previous position's signal that the detector still holds."""
_SHIFT, _TURN, _SIZE, _BLUR, _BEAM = slice(9, 11), 11, 12, 13, slice(14, 19)
_CONTRAST, _BACKGROUND, _RIM, _STRAY = 19, 20, slice(21, 23), slice(23, 25)
_COUNT = 25


@dataclass(frozen=True)
class TargetFit:
    misalignment: Misalignment
    placement: Placement
    blur: float
    """The Gaussian's standard deviation in cells."""
    openings_raise_reading: bool
    predicted: Floats
    """The readings that the fit gives, without drift."""
    residuals: Floats
    covariance: Floats
    """Of the centre, axes and play, in that order, for readings of unit variance."""
    freedom: int
    """Readings less fitted numbers."""


class TargetModel:
    """`drift` has orthonormal columns, whose part of the readings is ignored."""

    def __init__(self, plate: Plate, believed: Floats, directions: Floats, values: Floats, drift: Floats) -> None:
        self._shape, self._plate = plate.shape, FinePlate(plate, FINE, margin=1)
        self._believed, self._directions, self._drift = believed, directions, drift
        self._unit = float(np.std(values))
        self._values = (values - values.mean()) / self._unit
        rows, cols = np.broadcast_arrays(*from_centre(plate.shape, FINE))
        y, x = rows / plate.shape[0], cols / plate.shape[1]
        self._bends = np.stack([y, x, y * y, x * x, y * x], axis=-1)
        self._rims = np.stack([(side == side.min()) | (side == side.max()) for side in (y, x)], axis=-1)

    def fit(self, guess: Guess) -> TargetFit:
        starts = [self._start(guess, np.array(aside)) for aside in product((-_ASIDE, _ASIDE), repeat=2)]
        theta = min(starts, key=lambda start: np.abs(self._residuals(start, guess)).sum())
        lowest, highest = self._bounds()
        # The first round's residuals are misalignment; only the second's say what is an outlier.
        # Stray light joins last: it resembles a shift, and would stall a fit that is still far off.
        for evaluations, free in ((10, _STRAY.start), (14, _STRAY.start), (10, _COUNT)):
            scale = 3 * max(float(np.median(np.abs(self._residuals(theta, guess)))), 1e-6)
            found = least_squares(
                self._residuals,
                theta[:free],
                self._jacobian,
                (lowest[:free], highest[:free]),
                x_scale="jac",
                loss="soft_l1",
                f_scale=scale,
                ftol=1e-3,
                max_nfev=evaluations,
                args=(guess,),
            )
            theta = _whole(found.x)
        freedom = len(self._values) - _COUNT - self._drift.shape[1]
        information = found.jac.T @ found.jac
        covariance = np.linalg.inv(information + 1e-6 * np.eye(_COUNT)) / self._unit**2
        return TargetFit(
            self._misalignment(theta, guess),
            self._placement(theta, guess),
            float(np.hypot(theta[_BLUR], 1 / FINE / np.sqrt(12))),
            bool(theta[_CONTRAST] > 0),
            without(self._drift, self._readings(theta, guess, self._everywhere(theta, guess))) * self._unit,
            -found.fun * self._unit,
            covariance[: PLAY.stop, : PLAY.stop],
            freedom,
        )

    def _start(self, guess: Guess, aside: Floats) -> Floats:
        theta = np.zeros(_COUNT)
        theta[CENTRE], theta[AXES] = guess.misalignment.centre + aside, guess.misalignment.axes.ravel()
        theta[_SIZE], theta[_BLUR] = 1.0, 1.0
        levels = [_CONTRAST, _BACKGROUND]
        parts = [self._readings(theta, guess, self._everywhere(theta + step, guess)) for step in np.eye(_COUNT)[levels]]
        theta[levels] = np.linalg.lstsq(without(self._drift, np.transpose(parts)), self._values, rcond=1e-3)[0]
        return theta

    def _bounds(self) -> tuple[Floats, Floats]:
        lowest, highest = np.full(_COUNT, -np.inf), np.full(_COUNT, np.inf)
        reach = 0.15 * np.array(self._shape)
        for which, low, high in (
            (_SHIFT, -reach, reach),
            (_TURN, -0.3, 0.3),
            (_SIZE, 0.7, 1.4),
            (_BLUR, _SHARPEST, max(0.1 * min(self._shape), 1.5)),
            (_BEAM, -20, 20),
        ):
            lowest[which], highest[which] = low, high
        return lowest, highest

    def _residuals(self, theta: Floats, guess: Guess) -> Floats:
        theta = _whole(theta)
        return without(self._drift, self._readings(theta, guess, self._everywhere(theta, guess)) - self._values)

    def _jacobian(self, theta: Floats, guess: Guess) -> Floats:
        """By differences. A stage parameter needs no new light, and readings are linear in a change of the light."""
        free, theta = len(theta), _whole(theta)
        openings = self._openings(theta, guess)
        light = self._light(theta, openings)
        everywhere = self._plate.everywhere(light)
        columns: list[Floats] = []
        for index, step in enumerate(np.eye(_COUNT)[:free] * 1e-3):
            if index <= _MEMORY:
                ahead, behind = (self._readings(theta + side, guess, everywhere) for side in (step, -step))
                columns.append((ahead - behind) / 2e-3)
            else:
                moved = self._openings(theta + step, guess) if index <= _BLUR else openings
                change = (self._light(theta + step, moved) - light) / 1e-3
                columns.append(self._readings(theta, guess, self._plate.everywhere(change)))
        return without(self._drift, np.transpose(columns))

    def _readings(self, theta: Floats, guess: Guess, everywhere: Floats) -> Floats:
        settled = self._plate.at(everywhere, self._misalignment(theta, guess).true(self._believed, self._directions))
        return settled - theta[_MEMORY] * np.diff(settled, prepend=settled[0])

    def _everywhere(self, theta: Floats, guess: Guess) -> Floats:
        return self._plate.everywhere(self._light(theta, self._openings(theta, guess)))

    def _openings(self, theta: Floats, guess: Guess) -> Floats:
        return openings_seen(self._shape, FINE, self._placement(theta, guess), theta[_BLUR])

    def _light(self, theta: Floats, openings: Floats) -> Floats:
        """The rim's light stands for a field stop that is a little larger or smaller than the window.

        Stray light passes outside the stop. Left out of the model, an uneven share of it is taken for a shift.
        """
        beam = np.exp(self._bends @ theta[_BEAM])
        light = np.pad(beam * (theta[_STRAY][0] * openings + theta[_STRAY][1]), FINE, "edge")
        inside = beam * (theta[_CONTRAST] * openings + theta[_BACKGROUND]) + self._rims @ theta[_RIM]
        light[FINE:-FINE, FINE:-FINE] = inside
        return light

    @staticmethod
    def _misalignment(theta: Floats, guess: Guess) -> Misalignment:
        return Misalignment(guess.misalignment.pivot, theta[CENTRE], theta[AXES].reshape(2, 2), theta[PLAY])

    @staticmethod
    def _placement(theta: Floats, guess: Guess) -> Placement:
        row, col = theta[_SHIFT]
        return Placement(guess.placement.flips, (float(row), float(col)), float(theta[_TURN]), float(theta[_SIZE]))


def _whole(theta: Floats) -> Floats:
    """The parameters that are not being fitted yet are zero."""
    return np.pad(theta, (0, _COUNT - len(theta)))
