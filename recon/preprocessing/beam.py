"""A calibrated beam inside the forward model, so that the prior sees the sample and not its lighting."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.preprocessing.preparation import Prepared
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.sensing import Operator

_LEAST_SHARE = 1e-6
"""Of the readings' spread, so that exact readings of a uniform sample keep a scale."""


@dataclass(frozen=True, eq=False)
class Beam(Operator):
    """image = background + profile · sample. As optics, it multiplies by the profile, scaled to an rms of one."""

    background: Floats
    profile: Floats
    """Of one sign, and nowhere zero."""

    def forward(self, images: np.ndarray) -> np.ndarray:
        return images * self._gains

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return values * self._gains

    def inside(self, prepared: Prepared) -> tuple[Prepared, Floats]:
        """The problem of the sample's contrast, and the image of the uniform sample that was taken off for it."""
        problem, sensing = prepared.problem, prepared.problem.sensing
        values = problem.level * sensing.uniform + problem.scale * problem.values
        level = np.mean(values - sensing.forward(self.background)) / np.mean(sensing.forward(self.profile))
        lighting = self.background + level * self.profile
        values = values - sensing.forward(lighting)
        share = float(np.std(values) / np.std(problem.values) / problem.scale) if np.ptp(problem.values) else 1.0
        share = max(share, _LEAST_SHARE)
        problem = replace(
            problem,
            sensing=sensing @ self,
            values=values / (share * problem.scale),
            noise_variance=problem.noise_variance / share**2,
            nuisance=problem.nuisance / share,
            scale=share * problem.scale,
        )
        rim_losses, drift = prepared.rim_losses / share, prepared.inseparable_drift / share**2
        return replace(prepared, problem=problem, rim_losses=rim_losses, inseparable_drift=drift), lighting

    def lit(self, solved: Reconstruction, level: float, lighting: Floats) -> Reconstruction:
        """The image in the units of the readings' equation, from the solution of `inside` and its problem's level."""
        return replace(
            solved,
            image=lighting + self.forward(solved.image - level),
            std=None if solved.std is None else self.forward(solved.std),
            error_rms=solved.error_rms * float(np.median(self._gains)),
        )

    @cached_property
    def _gains(self) -> Floats:
        return (np.abs(self.profile) / np.sqrt(np.mean(self.profile**2))).astype(np.float32)
