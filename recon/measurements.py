"""Raw readings together with how they were sensed: the input of every reconstruction."""

from dataclasses import dataclass

import numpy as np

from maskraster.recon.arrays import Floats, InputError, Ints
from maskraster.recon.sensing import Sensing


@dataclass(frozen=True)
class Measurements:
    """Readings in the order taken, in any unit and with any offset and sign."""

    sensing: Sensing
    values: Floats
    times_s: Floats | None = None
    """Without times, readings count as evenly spaced."""
    segments: Ints | None = None
    """Rises by one after each pause or resume, where the detector's level may have stepped."""

    def __post_init__(self) -> None:
        if self.values.shape != (self.sensing.count,):
            raise InputError(f"There are {self.sensing.count} patterns but {self.values.size} readings.")
        for name, numbers in (("value", self.values), ("time", self.times_s)):
            if numbers is not None and (bad := np.flatnonzero(~np.isfinite(numbers))).size:
                raise InputError(f"The {name} of reading {bad[0] + 1} is {numbers[bad[0]]}, not a finite number.")

    def __len__(self) -> int:
        return len(self.values)

    def take(self, indices: Ints) -> "Measurements":
        return Measurements(
            self.sensing.take(indices),
            self.values[indices],
            None if self.times_s is None else self.times_s[indices],
            None if self.segments is None else self.segments[indices],
        )
