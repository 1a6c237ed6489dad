"""GAMP as in the appendix of Fu et al.: it turns the readings into one Gaussian likelihood for each pixel."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from maskraster.recon.arrays import DivergedError, Floats
from maskraster.recon.problem import Problem
from maskraster.recon.solvers.offset import offset_in, too_little

Denoiser = Callable[[Floats, float], tuple[Floats, float]]
"""From the likelihoods N(x; r̂, τ̂) to the pixels' posterior means and their mean variance."""

_STEP = 0.6


class Gamp:
    """GAMP needs a zero-mean matrix, so the patterns' means and the drift are projected out of the readings."""

    def __init__(self, problem: Problem) -> None:
        self._sensing, self._values = problem.sensing, problem.values
        self._uniform = self._sensing.uniform
        self._ignored = linalg.orth(np.c_[self._uniform, problem.nuisance])
        self._count = max(self._sensing.count - self._ignored.shape[1], 1)
        self._gain = float(np.mean(self._sensing.gains))
        """Σₙ A²ₘₙ, taken as equal for all readings."""
        self._power = 0.0 if too_little(problem) else float(np.sum(self._centred(self._values) ** 2)) / self._count
        self.spread = (self._power / self._gain) ** 0.5
        """The image's standard deviation, if all of the readings' spread is signal."""

    def run(self, denoise: Denoiser, passes: int) -> Floats:
        """The posterior means, with the noise variance learned by equation (20)."""
        x, tau_x = np.zeros(self._sensing.shape), self.spread**2
        s, noise = np.zeros(self._sensing.count), 1e-3 * self._power
        if not self._power:
            return x
        for _ in range(passes):
            misfit = self._values - self._sensing.forward(x)
            tau_p = self._gain * tau_x
            s = (self._centred(misfit) + tau_p * s) / (tau_p + noise)
            if not s @ s * (tau_p + noise) ** 2 < 1e3 * self._count * self._power:
                break
            tau = (tau_p + noise) * self._sensing.pixels / (self._gain * self._count)
            r = x + tau * self._sensing.adjoint(s) + offset_in(misfit, self._uniform)
            noise = max(noise**2 * (s @ s) / self._count + noise * tau_p / (tau_p + noise), 1e-10 * self._power)
            means, variance = denoise(r, tau)
            change = _STEP * (means - x)
            x, tau_x = x + change, tau_x + _STEP * (variance - tau_x)
            if np.mean(change**2) < 1e-9 * self.spread**2:
                break
        misfit = self._values - self._sensing.forward(x)
        if not np.sum(self._centred(misfit) ** 2) <= 1.2 * self._count * self._power:
            raise DivergedError("Message passing diverged on these readings. Use the method binary or auto.")
        return x

    def _centred(self, values: Floats) -> Floats:
        return values - values @ self._ignored @ self._ignored.T
