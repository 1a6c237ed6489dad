"""The darkness of each module, by expectation propagation, while Gauss-Newton steps move the grid onto the code."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from maskraster.recon.arrays import Floats
from maskraster.recon.linalg import inverse_cholesky
from maskraster.recon.problem import Problem
from maskraster.recon.solvers.offset import offset_in, without_offset
from maskraster.recon.two_level.qr.grid import Grid, fixed_modules

_PATCHES = 7
"""What lies round the code is a bilinear surface with this many knots a side."""
_STEPS, _FREE = 8, 1e-3
"""The parameters of contrast and grid, and the prior precision that leaves their steps free."""


@dataclass(frozen=True)
class Modules:
    grid: Grid
    log_odds: Floats
    """(size, size): that a module is dark."""
    contrast: float
    """Dark less light."""
    background: Floats
    """The image without any dark module."""
    noise: float
    """The variance of a typical reading about the model."""
    held_out_variance: float
    explained: float
    """The share of the readings' variance that the model predicts."""


def solve_modules(problem: Problem, grid: Grid, rounds: int) -> Modules:
    model = _Model(problem, grid)
    for _ in range(rounds):
        grid_before, noise_before = model.grid, model.noise
        model.improve()
        shift = np.abs(model.grid.coordinates() - grid_before.coordinates()).max()
        lost = not (shift < 3 and model.grid.pitch > 0.7)
        if lost or (shift < 0.03 and model.noise > 0.8 * noise_before and model.sites.settled):
            break
    return model.result()


class _Model:
    """readings = A · (offset + contrast · (coverage(grid) · darkness + surround)) + drift + noise"""

    def __init__(self, problem: Problem, grid: Grid) -> None:
        self._problem, self.grid = problem, grid
        weights = np.sqrt(np.median(problem.noise_variance) / problem.noise_variance)
        # Taking a flat image's readings out of everything frees the offset, and makes single precision enough.
        uniform = problem.sensing.uniform * weights
        self._values = without_offset(problem.values * weights, uniform)
        self._drift = without_offset(problem.nuisance.T * weights, uniform)
        patterns = np.ascontiguousarray(problem.sensing.matrix().T, np.float32) * weights.astype(np.float32)
        self._patterns = without_offset(patterns, uniform.astype(np.float32))

        self._darkness = fixed_modules(grid.size).flatten()
        self._unknown = self._darkness == 0.5
        self.sites = _Sites(int(self._unknown.sum()))
        self._patches = _surround(grid)
        self._heights, self._height_variance = np.zeros(len(self._patches)), 0.03
        self._patch_readings = self._read(self._patches)

        rough = np.vstack([self._read(grid.coverage() @ self._darkness), self._patch_readings])
        amounts = np.linalg.lstsq(rough.T, self._values)[0]
        self._contrast = float(amounts[0])
        self.noise = 0.3 * float(np.mean((self._values - amounts @ rough) ** 2))
        self._spare = 1.0
        """How many readings are left over once every parameter is decided."""

    def improve(self) -> None:
        """Linearise in contrast and grid, solve for them with the modules, and take the step."""
        modules = self._read(self.grid.coverage().T)
        slopes = [self._darkness @ modules, self._read(self.grid.slopes(self._darkness))]
        parts = self._contrast * np.vstack([modules[self._unknown], self._patch_readings, *slopes])
        target = self._values - self._contrast * self._darkness[~self._unknown] @ modules[~self._unknown]
        step = self._infer(np.vstack([parts, self._drift]), target)
        self._contrast *= 1 + float(np.clip(step[0], -0.5, 0.5))
        self.grid = self.grid.moved(step[1:])

    def result(self) -> Modules:
        grid, sensing = self.grid, self._problem.sensing
        log_odds = np.where(self._darkness > 0.5, np.inf, -np.inf)
        log_odds[self._unknown] = self.sites.log_odds
        code = self._contrast * (grid.coverage() @ self._darkness).reshape(grid.shape)
        background = self._contrast * (self._heights @ self._patches).reshape(grid.shape)
        background -= np.mean(background + code)
        background += offset_in(self._problem.values - sensing.forward(background + code), sensing.uniform)
        held_out = self.noise * len(self._values) / self._spare
        explained = 1 - held_out / float(np.mean(self._values**2))
        return Modules(
            grid, log_odds.reshape(grid.size, -1), self._contrast, background, self.noise, held_out, explained
        )

    def _infer(self, design: Floats, target: Floats) -> Floats:
        """Update modules, surround and noise, and return the step in contrast and grid."""
        gram, projection = design @ design.T, design @ target
        count = len(self.sites.mean)
        own, around = slice(0, count), slice(count, count + len(self._patches))
        prior = np.r_[np.zeros(around.stop), np.full(_STEPS, _FREE), np.ones(len(self._drift))]
        for _ in range(2):
            prior[own], prior[around] = self.sites.precision, 1 / self._height_variance
            pull = projection / self.noise
            pull[own] += self.sites.precision * self.sites.mean
            root = inverse_cholesky(gram / self.noise + np.diag(prior))
            mean, variance = root @ pull @ root, np.sum(root**2, axis=0)
            self.sites.update(mean[own], variance[own])
            # MacKay's rules, from how many parameters the readings decide.
            decided = 1 - prior * variance
            self._spare = max(len(target) - 1 - decided.sum(), 1.0)
            misfit = target - mean @ design
            self.noise = max(float(misfit @ misfit) / self._spare, 1e-6 * float(np.mean(self._values**2)))
            self._heights = mean[around]
            self._height_variance = self._heights @ self._heights / (decided[around].sum() + 1e-6) + 1e-9
        self._darkness[self._unknown] = special.expit(self.sites.log_odds)
        return mean[around.stop : around.stop + _STEPS]

    def _read(self, images: Floats | sparse.sparray) -> Floats:
        return (images.astype(np.float32) @ self._patterns).astype(float)


class _Sites:
    """The Gaussians that stand in for each module being 0 or 1."""

    def __init__(self, count: int) -> None:
        self.mean, self.precision, self.log_odds = np.full(count, 0.5), np.full(count, 4.0), np.zeros(count)
        self.settled = False

    def update(self, mean: Floats, variance: Floats) -> None:
        """Match each Gaussian to its module, given the posterior that they all produced."""
        outside = np.maximum(1 / variance - self.precision, 1e-6)
        pull = mean / variance - self.precision * self.mean
        before, self.log_odds = special.expit(self.log_odds), pull - outside / 2
        dark = special.expit(self.log_odds)
        self.settled = bool(np.mean((dark - before) ** 2) < 1e-4)
        precision = np.maximum(1 / (dark * (1 - dark) + 1e-4) - outside, 1.0)
        shift = dark * (precision + outside) - pull
        # Damping the variances rather than the precisions lets a module that was wrongly sure recover.
        self.mean = 0.3 * self.mean + 0.7 * shift / precision
        self.precision = 1 / (0.3 / self.precision + 0.7 / precision)


def _surround(grid: Grid) -> Floats:
    """(patches, pixels): smooth bumps round the code, and for the edge of a label, steps along each of its sides."""
    down, across = (
        np.maximum(1 - np.abs(np.linspace(0, _PATCHES - 1, side) - np.arange(_PATCHES)[:, None]), 0)
        for side in grid.shape
    )
    beyond = np.kron([[1], [-1]], grid.coordinates() - grid.size / 2) - grid.size / 2
    sides = beyond.argmax(axis=0) == np.arange(4)[:, None]
    steps = np.clip(beyond.max(axis=0) * grid.pitch - np.arange(grid.pitch, 5 * grid.pitch)[:, None], 0, 1)
    patches = np.vstack([np.kron(down, across), *(side * steps for side in sides)]) * ~grid.near()
    return patches[patches.sum(axis=1) > 0.5]
