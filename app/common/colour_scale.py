"""The numbers and caption of a colour bar, for figures and the console alike."""

from dataclasses import dataclass
from math import floor, log10

import numpy as np

from maskraster.app.common.formatting import readable_unit
from maskraster.config.errors import UserError
from maskraster.recon.arrays import Floats

MARK = "#2ee6d6"
"""For what is drawn over an image. It is in none of the colour maps."""


@dataclass(frozen=True)
class ColourScale:
    """Values are drawn as (value - offset) / size, so that nanovolts on a large offset still get short ticks."""

    low: float
    high: float
    offset: float
    size: float
    caption: str

    @classmethod
    def of(cls, levels: tuple[float, float], label: str, unit: str) -> ColourScale:
        low, high = levels
        if not (np.isfinite(levels).all() and low <= high):
            raise UserError(f"The levels are {low:g} and {high:g}. Give two finite numbers, the lower one first.")
        if low == high:
            low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
        offset = 0.0
        if max(abs(low), abs(high)) > 1000 * (high - low):
            offset = round(low, -floor(log10(high - low)) - 1)
            label += f" {'−' if offset > 0 else '+'} {abs(offset):.15g} {unit}".rstrip()
        size, name = readable_unit(max(abs(low - offset), abs(high - offset)), unit)
        return cls(low, high, offset, size, f"{label} ({name})" if name else label)

    def drawn(self, values: Floats | float) -> Floats | float:
        return (values - self.offset) / self.size


def value_range(*images: Floats) -> tuple[float, float]:
    values = np.concatenate([image[np.isfinite(image)] for image in images])
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)


def finite_median(image: Floats) -> float:
    """The median of the pixels that have a value, or 0 if none has."""
    values = image[np.isfinite(image)]
    return float(np.median(values)) if values.size else 0.0
