"""The hierarchical high-pass prior of Spinoulas, Qi and Katsaggelos, Applied Optics (2012), equation 4.

Every output of several high-pass filters Dₖ is Gaussian with a precision αₖᵢ of its own, so Q = Σ Dₖᵀ diag(αₖ) Dₖ.
The paper does not print the update of α. Here αₖᵢ = wₖ / E[(Dₖ x)ᵢ²]: with every wₖ = 1 each pixel would be counted
once per filter and the image would collapse to a constant.
"""

import numpy as np
from scipy import sparse

from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.problem import Estimate, Problem
from maskraster.recon.solvers.banded import BandedPrior
from maskraster.recon.solvers.posterior import Posterior

FILTERS = (
    ([[1, -1]], 0.13),
    ([[1], [-1]], 0.13),
    ([[1, 0], [0, -1]], 0.06),
    ([[0, 1], [-1, 0]], 0.06),
    ([[1, -2, 1]], 0.16),
    ([[1], [-2], [1]], 0.16),
    ([[1, -1], [-1, 1]], 0.16),
)
"""Each filter's taps and its weight wₖ."""
POOLING = 0.5
"""The share of E[(Dₖ x)ᵢ²] that comes from neighbouring outputs, since edges are longer than a pixel."""
FLOOR, NOISE_FLOOR = 4e-4, 1.2e-2
"""The rate of α's Gamma prior, which keeps α finite where the image is flat. It rises with the noise, under which
weak edges would otherwise be flattened away."""
DOUBT = 0.3
"""How much of the posterior variance counts in E[(Dₖ x)ᵢ²]. With all of it, flat areas take far longer to settle."""
_FIRST_SQUARE = 0.1
ROUNDS, LIVE_ROUNDS = 6, 4
SAMPLES = 16


def solve(problem: Problem, *, live: bool = False) -> Estimate:
    mean, errors = HighPassPrior(problem).learn(LIVE_ROUNDS if live else ROUNDS)
    return Estimate(mean, np.sqrt(np.mean(errors**2, axis=0)))


class HighPassPrior:
    def __init__(self, problem: Problem) -> None:
        self._problem, shape = problem, problem.sensing.shape
        fitting = [(np.array(taps), weight) for taps, weight in FILTERS if np.all(np.less_equal(np.shape(taps), shape))]
        filters = [_correlation(taps, shape) for taps, _ in fitting]
        self.filters = sparse.vstack([sparse.csr_array((0, shape[0] * shape[1])), *filters], format="csr")
        weights = np.repeat([weight for _, weight in fitting], [matrix.shape[0] for matrix in filters])
        self._weights = weights * _border_boost(self.filters, weights)
        self._outputs = [tuple(np.subtract(shape, taps.shape) + 1) for taps, _ in fitting]
        pixel_noise = problem.sensing.pixels / np.sum(problem.sensing.gains / problem.noise_variance)
        self._floor = FLOOR + NOISE_FLOOR * min(float(pixel_noise), 20)
        # A few dozen readings cannot vouch for a tall, narrow peak, though one would explain them.
        self._least_alpha = self._weights / max((problem.sensing.count / 60) ** 3, 0.3)
        self._alpha = self._weights / _FIRST_SQUARE

    def learn(self, rounds: int) -> tuple[Floats, Floats]:
        """Alternate between the image and α. Returns the last mean and samples of its error."""
        samples = int(np.clip(45_000 // self._problem.sensing.pixels, 4, SAMPLES))
        posterior = Posterior(self._problem, samples, steps=25)
        mean, errors = posterior.under(self.gaussian())
        for _ in range(rounds - 1):
            self.update(
                self.filters @ mean.ravel(), np.mean((self.filters @ errors.reshape(samples, -1).T) ** 2, axis=1)
            )
            mean, errors = posterior.under(self.gaussian())
        return mean, errors

    def update(self, means: Floats, variances: Floats) -> None:
        """α from the posterior of each (Dₖ x)ᵢ. Going twice as far in log α halves the number of rounds."""
        start, squares = 0, means**2 + DOUBT * variances + self._floor
        for rows, cols in self._outputs:
            part = squares[start : (start := start + rows * cols)].reshape(rows, cols)
            part += POOLING * (neighbourhood_mean(part) - part)
        wanted = self._weights / squares
        self._alpha = np.maximum(wanted * np.clip(wanted / self._alpha, 0.1, 10), self._least_alpha)

    def precision(self) -> sparse.csr_array:
        """Q, with a weak pull to zero that makes the prior proper."""
        return self.filters.T @ (self.filters * self._alpha[:, None]) + 0.01 * sparse.eye_array(self.filters.shape[1])

    def gaussian(self) -> BandedPrior:
        return BandedPrior(self.precision(), self._problem.sensing.shape)


def neighbourhood_mean(image: Floats) -> Floats:
    """Each pixel mixed with its eight neighbours, by the weights 1 2 1 along both axes."""
    padded = np.pad(image, 1, mode="edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16


def _border_boost(filters: sparse.csr_array, weights: Floats) -> Floats:
    """Fewer filters reach a pixel at the border, which would make it the cheapest place for a spike."""
    touches = abs(filters).sign()
    cover = np.maximum(weights @ touches, 1e-9)
    return touches @ (cover.max() / cover) / touches.sum(axis=1)


def _correlation(taps: np.ndarray, shape: Shape) -> sparse.csr_array:
    """The filter as a matrix, with one row for each place where it lies wholly inside the image."""
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(shape[0] * shape[1]).reshape(shape), taps.shape)
    pixels = windows[:, :, taps != 0].reshape(-1, np.count_nonzero(taps))
    entries = np.resize(taps[taps != 0].astype(float), pixels.size)
    return sparse.csr_array(
        (entries, pixels.ravel(), np.arange(0, pixels.size + 1, pixels.shape[1])), (len(pixels), shape[0] * shape[1])
    )
