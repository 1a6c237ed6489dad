"""Raw readings together with how they were sensed: the input of every reconstruction."""

from dataclasses import dataclass, replace

import numpy as np

from maskraster.recon.arrays import Floats, InputError, Ints
from maskraster.recon.sensing import PatternSensing, Sensing

USUAL_PLACEMENT_CELLS = 0.04
"""The error of a position along each axis where no calibration states it: 50 µm on the usual plate."""


@dataclass(frozen=True, repr=False)
class Measurements:
    """Readings in the order taken, in any unit and with any offset and sign.

    Raises
    ------
    InputError
        If there is not one reading for each pattern, or a value or a time is not finite.
    """

    sensing: Sensing
    """The forward model."""
    values: np.ndarray
    """(count,) for one number a reading, real or X + iY; or (count, channels) for traces, also `StoredTraces`."""
    times_s: Floats | None = None
    """Without times, readings count as evenly spaced."""
    segments: Ints | None = None
    """Rises by one after each pause or resume, where the detector's level may have stepped."""
    placement_cells: float = USUAL_PLACEMENT_CELLS
    """The standard error of a stage position along each axis. Explicit patterns have none."""
    corrected: tuple[str, ...] = ()
    """The kinds of fault that were corrected, and so are not looked for again."""
    original_numbers: Ints | None = None
    """Where each reading stood, from 0, before any were left out."""
    noise_correlation: float = 0.0
    """From one reading to the next, through the detector's filter."""

    def __post_init__(self) -> None:
        if self.values.shape[:1] != (self.sensing.count,):
            raise InputError(f"There are {self.sensing.count} patterns but {len(np.atleast_1d(self.values))} readings.")
        for name, numbers in (("value", self.values), ("time", self.times_s)):
            if isinstance(numbers, np.ndarray) and (bad := np.argwhere(~np.isfinite(numbers))).size:
                raise InputError(f"The {name} of reading {bad[0, 0] + 1} is {numbers[*bad[0]]}, not a finite number.")

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Measurements: {self.values.dtype} {self.values.shape} of an image of {self.sensing.shape}>"

    def as_real(self) -> Measurements:
        """One real number a reading, as the solvers take them.

        Returns
        -------
        Under a real forward model, the in-phase parts. Under a complex one, the real and the imaginary part of each
        reading in turn, from which a real image follows.

        Raises
        ------
        InputError
            For traces, which make a cube instead.
        """
        if self.values.ndim > 1:
            raise InputError("These readings are traces. Make a cube of them, or choose one number from each.")
        if not self.sensing.is_complex:
            return replace(self, values=self.values.real)
        patterns, twice = self.sensing.patterns(), self.take(np.arange(len(self)).repeat(2))
        parts = np.stack([patterns.real, patterns.imag], axis=1).reshape(-1, *self.sensing.shape)
        values = np.column_stack([self.values.real, self.values.imag]).ravel()
        return replace(twice, sensing=PatternSensing(parts), values=values, original_numbers=None)

    @property
    def numbers(self) -> Ints:
        """Each reading's place among the readings as they were taken."""
        return np.arange(len(self)) if self.original_numbers is None else self.original_numbers

    def take(self, indices: Ints) -> Measurements:
        """Only these readings."""
        return replace(
            self,
            sensing=self.sensing.take(indices),
            values=self.values.take(np.arange(len(self))[indices], axis=0),
            times_s=None if self.times_s is None else self.times_s[indices],
            segments=None if self.segments is None else self.segments[indices],
            original_numbers=self.numbers[indices],
        )
