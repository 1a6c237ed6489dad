"""From the units of the readings to kelvin or reflectance, through two uniform references."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from maskraster.recon.arrays import Bools, Floats
from maskraster.recon.calibration.stray_light import stray_variance

_DIM = 0.15
"""Below this share of the beam's peak, dividing by the beam would show little but the image's errors."""
_ERRORS_IN_A_LIT_PIXEL = 5.0


@dataclass(frozen=True)
class Rescaling:
    """shown = gain · image + offset, pixel by pixel."""

    gain: Floats | float = 1.0
    offset: Floats | float = 0.0

    def values(self, image: Floats) -> Floats:
        return self.gain * image + self.offset

    def std(self, image: Floats, std: Floats | float) -> Floats:
        return np.abs(self.gain) * std + np.zeros_like(image)

    @property
    def reverses(self) -> bool:
        return bool(np.mean(self.gain) < 0)


@dataclass(frozen=True, kw_only=True)
class TwoPointRescaling(Rescaling):
    """shown = low + (high - low) · (image - background) / beam, wherever the beam lights the pixel.

    As the beam fades beyond that, the pixel fades to `low` and its uncertainty grows towards the whole span.
    """

    low: float
    span: float
    errors: tuple[float, float]
    stray: tuple[float, float]
    """In a cell around the field stop, with the low and with the high reference in place."""
    known: Floats
    """1 in the beam, and 0 where there is none."""

    @classmethod
    def of(
        cls,
        background: Floats,
        beam: Floats,
        errors: tuple[float, float],
        stray: tuple[float, float],
        low: float,
        high: float,
    ) -> Self:
        sign = np.sign(beam.mean())
        light = np.maximum(sign * beam, 0)
        divisor = np.maximum(light, dimmest_lit(beam, errors))
        # The cube makes the noise fade with the beam, instead of peaking at its edge.
        known = (light / divisor) ** 3
        gain = sign * (high - low) * light**2 / divisor**3
        return cls(gain, low - gain * background, low=low, span=high - low, errors=errors, stray=stray, known=known)

    @property
    def lit(self) -> Bools:
        return self.known == 1

    def std(self, image: Floats, std: Floats | float) -> Floats:
        share = np.clip((self.values(image) - self.low) / self.span, -1, 2)
        measured = std**2 + ((1 - share) * self.errors[0]) ** 2 + (share * self.errors[1]) ** 2
        measured = measured + stray_variance((1 - share) * self.stray[0] + share * self.stray[1])
        return np.sqrt(self.gain**2 * measured + ((1 - self.known) * self.span) ** 2)


def dimmest_lit(beam: Floats, errors: tuple[float, float]) -> float:
    return max(_DIM * float(np.abs(beam).max()), _ERRORS_IN_A_LIT_PIXEL * float(np.hypot(*errors)))
