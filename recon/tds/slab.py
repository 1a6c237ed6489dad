"""What a flat slab does to a plane wave, and the slab that explains a measured ratio of spectra.

A delay is exp(-iωt), so the complex index is n - iκ. The unknown is q = sqrt(index² - sin²θ), and φ = ωd/c.
With Fresnel's coefficients r at the front and b at the back, and x = -r b exp(-2iqφ) for one round trip inside:

    transmission, against the open beam:   H = (1 - r²) exp(-i(q - cos θ)φ) · (1 + x + x² + ...)
    reflection, against a mirror:          H = -r - (1 - r²) b exp(-2iqφ) · (1 + x + x² + ...)

Each sum has as many terms as the time window holds echoes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import cos, inf, radians, sin

import numpy as np

from maskraster.recon.arrays import Floats

_NUDGE = 1e-3
_SETTLED = 3e-4
"""Newton's next step would be about the square of this."""
_MOST_ROUNDS = 25
_LONGEST_STEP = 0.5
Misfit = Callable[[np.ndarray, np.ndarray | slice], np.ndarray]
"""For values of q, and the entries that they belong to."""


@dataclass(frozen=True)
class Slab:
    """A sample in the beam."""

    reflects: bool
    """Whether the reference is a mirror in the sample's place, and not the open beam."""
    thickness_um: float | None
    """None in reflection uses the echo of the front face alone."""
    thickness_error_um: float = 0.0
    backing: float = 1.0
    """The index of what lies behind it in reflection. Infinite for metal."""
    incidence_deg: float = 0.0
    p_polarised: bool = False
    has_echoes: bool = True
    """False leaves the echoes inside the slab out of the model, as the textbook formula does."""

    @property
    def cosine(self) -> float:
        return cos(radians(self.incidence_deg))

    def index(self, q: np.ndarray) -> np.ndarray:
        return np.sqrt(q * q + sin(radians(self.incidence_deg)) ** 2) if self.incidence_deg else q

    def front(self, q: np.ndarray) -> np.ndarray:
        outside, inside = self._admittance(self.cosine), self._admittance(q)
        return (outside - inside) / (outside + inside)

    def back(self, q: np.ndarray) -> np.ndarray:
        if self.backing == inf:
            return -np.ones_like(q)
        inside, behind = self._admittance(q), self._admittance((self.backing**2 - 1 + self.cosine**2) ** 0.5)
        return (inside - behind) / (inside + behind)

    def log_through(self, q: np.ndarray, phi: Floats, echoes: Floats, sign: Floats | float = 1.0) -> np.ndarray:
        """The logarithm of the part of H that has crossed the slab, times `sign`, with its phase unwrapped."""
        front = self.front(q)
        back = self.back(q) if self.reflects else -front
        passed = (1 - front * front) * (-sign * back if self.reflects else 1)
        if self.has_echoes and echoes.any():
            trip = -front * back * exp(-2j * q * phi)
            passed = passed * (1 - exp((echoes + 1) * log(trip))) / (1 - trip)
        return log(passed) - 1j * phi * (2 * q if self.reflects else q - self.cosine)

    def _admittance(self, q: np.ndarray | float) -> np.ndarray:
        return (q + (1 - self.cosine**2) / q) if self.p_polarised else q


def solved(misfit: Misfit, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The q that makes each entry's misfit zero, by Newton's method, and the misfit's slope there. NaN if none does."""
    q, slopes = start.copy(), np.empty_like(start)
    entries: np.ndarray | slice = slice(None)
    for _ in range(_MOST_ROUNDS):
        now = q[entries]
        here = misfit(now, entries)
        slopes[entries] = slope = (misfit(now + _NUDGE, entries) - here) / _NUDGE
        step = here / slope
        size = np.abs(step)
        q[entries] = now - step * np.minimum(1, _LONGEST_STEP / size, where=size > 0, out=np.ones_like(size))
        if not (entries := np.arange(len(q))[entries][size > _SETTLED]).size:
            return q, slopes
    q[entries] = np.nan
    return q, slopes


# NumPy has vector code for the real functions and not for the complex ones, which take five times as long.
def exp(z: np.ndarray) -> np.ndarray:
    return _joined(np.cos(z.imag), np.sin(z.imag)) * np.exp(np.minimum(z.real, 30))


def log(z: np.ndarray) -> np.ndarray:
    return _joined(np.log(np.abs(z) + 1e-30), np.arctan2(z.imag, z.real))


def _joined(real: Floats, imaginary: Floats) -> np.ndarray:
    joined = np.empty(real.shape, np.result_type(real, np.complex64))
    joined.real, joined.imag = real, imaginary
    return joined
