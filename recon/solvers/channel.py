"""The readings as message passing sees them: in a basis where their covariance is diagonal plus low rank."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import Sensing
from maskraster.recon.solvers.offset import offset_in, without_offset

_LEAST_NOISE = 1e-9
"""Against the readings' variance. It keeps noiseless readings from dividing by zero."""
_BLOCK, _LIVE_BLOCK = 1200, 300
"""The most readings of a stage scan that are diagonalised together."""


@dataclass(frozen=True)
class PixelLikelihood:
    """What the readings add to a guess at the image: `pixels` = image + white noise of `variance`."""

    pixels: Floats
    variance: float
    noise: float
    """The variance of a typical reading."""
    surprise: float
    """The variance with which the guess predicts a typical reading."""


class Channel:
    """y = A x + a·A1 + U z + noise, where the image's offset a is free and z ~ N(0, I) is the drift.

    If x is a guess plus white error of variance v, the misfit has covariance C = v·A Aᵀ + noise·D + U Uᵀ.
    Leaving the offset free removes the huge singular value that 0/1 patterns have along their mean.
    """

    def __init__(self, problem: Problem, live: bool) -> None:
        self.sensing, self._values = problem.sensing, problem.values
        self.stated_noise = float(np.median(problem.noise_variance))
        self._spread = problem.noise_variance / self.stated_noise
        uniform = self.sensing.uniform
        probe = np.random.default_rng(0).standard_normal(self.sensing.count)
        reach = np.abs(self.sensing.adjoint(probe))
        self.seen = reach > 1e-11 * reach.max()
        """The pixels that some reading depends on. A spot scan under way has seen only some."""
        self._bases: list[tuple[Ints, Floats]] = []
        gain = _common_gain(self.sensing, uniform, probe)
        self.orthogonal = gain is not None
        if gain is not None:
            self._gains = np.full(self.sensing.count, gain)
        else:
            blocks = _blocks(self.sensing, _LIVE_BLOCK if live else _BLOCK)
            spectra = [(rows, *_spectrum(self.sensing.take(rows), self._spread[rows])) for rows in blocks]
            self._bases = [(rows, basis) for rows, _, basis in spectra]
            self._gains = np.concatenate([gains for _, gains, _ in spectra])
            self._spread = np.ones_like(self._gains)
        self.gain = float(np.mean(self._gains))
        """The variance of a typical reading when pixels have unit variance."""
        self._sees_offset = bool(uniform.any())
        self._modes = self._rotate(np.vstack([uniform[None][: self._sees_offset], problem.nuisance.T]))
        self._mode_precision = np.diag(1.0 * (np.arange(len(self._modes)) >= self._sees_offset))
        self.freedom = len(self._gains) - self._sees_offset
        self._least_noise = _LEAST_NOISE * float(np.var(self._values)) + np.finfo(float).eps * self.stated_noise
        self._level = offset_in(self._values, uniform)
        self.centred = self._values - self._level * uniform
        """The readings less those of the best flat image."""

    def first_evidence(self) -> PixelLikelihood:
        """The back-projection: the evidence against a flat image, with all of the readings' spread taken as image."""
        flat = np.full(self.sensing.shape, self._level)
        rough = self.evidence(flat, float(np.var(self.centred)) / self.gain, 0.0)
        return self.evidence(flat, rough.surprise / self.gain, 0.0)

    def evidence(self, guess: Floats, error: float, noise: float, least_noise: float = 0.0) -> PixelLikelihood:
        """The linear step of VAMP. The misfit that the guess's `error` variance leaves unexplained counts as noise."""
        misfit = self._rotate(self._values - self.sensing.forward(guess))
        least_noise = max(least_noise, self._least_noise)
        weighted, diagonal, _ = self._weigh(misfit, error, max(noise, least_noise))
        slope = (weighted**2 - diagonal) @ self._spread
        noise = max(noise + slope / np.sum((diagonal * self._spread) ** 2), least_noise)  # Fisher scoring
        weighted, diagonal, _ = self._weigh(misfit, error, noise)
        # Scale both variances to the misfit seen, so that an overconfident guess does not stay so.
        scale = max(float(weighted @ misfit) / self.freedom, _LEAST_NOISE)
        precision = diagonal @ self._gains / np.count_nonzero(self.seen)
        pixels = guess + self.sensing.adjoint(self._unrotate(weighted)) / precision
        variance = max(1 / precision - error, least_noise / self.gain)
        return PixelLikelihood(pixels, scale * variance, scale * noise, scale * (error * self.gain + noise))

    def pull(self, images: Floats, error: float, noise: float, nudges: Floats) -> tuple[Floats, Floats]:
        """The posterior means about a stack of images, each for the readings plus a nudge, and C⁻¹·misfit."""
        misfit = self._rotate(self._values + nudges - self.sensing.forward(images))
        weighted = self._unrotate(self._weigh(misfit, error, noise)[0])
        return images + error * self.sensing.adjoint(weighted), weighted

    def offset(self, image: Floats, error: float, noise: float) -> float:
        """The constant that `image` lacks. Patterns that are blind to it leave the image with zero mean."""
        if not self._sees_offset:
            return -float(image.mean())
        misfit = self._rotate(self._values - self.sensing.forward(image))
        return float(self._weigh(misfit, error, max(noise, self._least_noise))[2][0])

    def _weigh(self, misfit: Floats, error: float, noise: float) -> tuple[Floats, Floats, Floats]:
        """C⁻¹·misfit, the diagonal of C⁻¹ and the amounts of offset and drift, by Woodbury's identity."""
        weights = 1 / (error * self._gains + noise * self._spread)
        modes = self._modes * weights
        fitting = np.linalg.inv(modes @ self._modes.T + self._mode_precision) @ modes
        amounts = misfit @ fitting.T
        return weights * misfit - amounts @ modes, weights - np.einsum("km,km->m", modes, fitting), amounts

    def _rotate(self, values: Floats) -> Floats:
        if self.orthogonal:
            return values
        return np.concatenate([values[..., rows] @ basis for rows, basis in self._bases], axis=-1)

    def _unrotate(self, values: Floats) -> Floats:
        if self.orthogonal:
            return values
        readings, start = np.empty((*values.shape[:-1], self.sensing.count)), 0
        for rows, basis in self._bases:
            readings[..., rows] = values[..., start : (start := start + basis.shape[1])] @ basis.T
        return readings


def _common_gain(sensing: Sensing, uniform: Floats, probe: Floats) -> float | None:
    """c if A Aᵀ = c·I apart from the offset, as for S-matrices, Hadamard patterns and a spot. One probe tells."""
    probe = without_offset(probe, uniform)
    echo = without_offset(sensing.forward(sensing.adjoint(probe)), uniform)
    gain = float(echo @ probe / (probe @ probe))
    return gain if np.allclose(echo, gain * probe, atol=1e-6 * gain) else None


def _blocks(sensing: Sensing, most: int) -> list[Ints]:
    """Readings far apart on the stage hardly correlate, so a long scan is diagonalised band by band."""
    if not sensing.is_scanned:
        return [np.arange(sensing.count)]
    return np.array_split(np.argsort(sensing.positions[:, 0], kind="stable"), ceil(sensing.count / most))


def _spectrum(sensing: Sensing, spread: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of A Aᵀ for zero-mean patterns and equal noise, and the basis that takes readings there."""
    matrix = sensing.matrix()
    matrix = (matrix - matrix.mean(axis=1, keepdims=True)) / np.sqrt(spread)[:, None]
    if sensing.count <= max(sensing.pixels, _BLOCK):
        gains, vectors = np.linalg.eigh(matrix @ matrix.T)
    else:
        vectors, singular, _ = np.linalg.svd(matrix, full_matrices=False)
        gains = singular**2
    return np.maximum(gains, 0), vectors / np.sqrt(spread)[:, None]
