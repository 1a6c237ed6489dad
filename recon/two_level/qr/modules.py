"""The darkness of each module, by expectation propagation, while Gauss-Newton steps move the grid onto the code."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from maskraster.recon.arrays import Floats
from maskraster.recon.linalg import inverse_cholesky
from maskraster.recon.problem import Problem
from maskraster.recon.two_level.qr.grid import Grid, fixed_modules

_PATCHES = 7
"""What lies round the code is a bilinear surface with this many knots a side."""
_FREE = 1e-3
"""The prior precision of offset, contrast and grid, all of which are near 1 in size or smaller."""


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
    """Fit readings = A · (light + surround + contrast · coverage(grid) · darkness) + drift + noise."""
    typical = np.median(problem.noise_variance)
    weights = np.sqrt(typical / problem.noise_variance)
    patterns = np.ascontiguousarray(problem.sensing.matrix().T, np.float32)
    patterns *= weights
    # Readings are taken about those of a flat image, which keeps single precision enough.
    uniform = patterns.sum(axis=0, dtype=float)
    uniform /= max(uniform @ uniform, 1e-12) ** 0.5
    flat_share = patterns @ uniform
    patterns -= np.outer(flat_share, uniform).astype(np.float32)
    readings = np.vstack([problem.values, problem.nuisance.T]) * weights
    level = readings[0] @ uniform
    readings -= np.outer(readings @ uniform, uniform)
    values, drift = readings[0], readings[1:]

    darkness = fixed_modules(grid.size).flatten()
    unknown = darkness == 0.5
    patches = _surround(grid)
    surround = (patches.astype(np.float32) @ patterns).astype(float)
    template = (grid.coverage() @ darkness).astype(np.float32) @ patterns
    rough = np.vstack([template, surround])
    amounts = np.linalg.lstsq(rough.T, values)[0]
    contrast, noise, surround_variance = float(amounts[0]), 0.3 * np.mean((values - amounts @ rough) ** 2), 0.03
    sites = _Sites(np.count_nonzero(unknown))
    own, around = slice(0, len(sites.mean)), slice(len(sites.mean), len(sites.mean) + len(patches))

    for _ in range(rounds):
        seen = (grid.coverage().T.astype(np.float32) @ patterns).astype(float)
        slopes = grid.slopes(darkness).astype(np.float32) @ patterns
        design = np.vstack([contrast * np.vstack([seen[unknown], surround, darkness @ seen, slopes]), drift])
        target = values - contrast * darkness[~unknown] @ seen[~unknown]
        gram, projection, before = design @ design.T, design @ target, noise
        for _ in range(2):
            prior = np.r_[sites.precision, np.full(len(patches), 1 / surround_variance), [_FREE] * 8, [1] * len(drift)]
            root = inverse_cholesky(gram / noise + np.diag(prior))
            pull = projection / noise
            pull[own] += sites.precision * sites.mean
            mean, variance = root @ pull @ root, np.sum(root**2, axis=0)
            sites.update(mean[own], variance[own])
            # MacKay's rules, from how many parameters the readings decide.
            decided = 1 - prior * variance
            left = max(len(values) - 1 - decided.sum(), 1.0)
            noise = max(np.sum((target - mean @ design) ** 2) / left, 1e-6 * np.mean(values**2))
            surround_variance = np.sum(mean[around] ** 2) / (decided[around].sum() + 1e-6) + 1e-9
        background = contrast * mean[around] @ patches
        darkness[unknown] = special.expit(sites.log_odds)
        change = mean[around.stop : around.stop + 8]
        contrast *= 1 + float(np.clip(change[0], -0.5, 0.5))
        before_move, grid = grid.coordinates(), grid.moved(change[1:])
        shift = np.abs(grid.coordinates() - before_move).max()
        if not (shift < 3 and 0.7 < grid.pitch) or (shift < 0.03 and noise > 0.8 * before and sites.settled):
            break

    log_odds = np.where(darkness > 0.5, np.inf, -np.inf)
    log_odds[unknown] = sites.log_odds
    image = background + contrast * (grid.coverage() @ darkness)
    background += (level - flat_share @ image) / flat_share.sum() if uniform.any() else -image.mean()
    held_out = noise * len(values) / left
    return Modules(
        grid,
        log_odds.reshape(grid.size, grid.size),
        contrast,
        background.reshape(grid.shape),
        noise,
        held_out,
        1 - held_out / np.mean(values**2),
    )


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
    """(patches, pixels): smooth bumps over whatever lies more than a module from the code."""
    down, across = (
        np.maximum(1 - np.abs(np.linspace(0, _PATCHES - 1, side) - np.arange(_PATCHES)[:, None]), 0)
        for side in grid.shape
    )
    patches = np.kron(down, across) * ~grid.near()
    return patches[patches.sum(axis=1) > 0.5]
