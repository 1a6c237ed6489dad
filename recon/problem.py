"""What a solver is given and what it returns, free of units, offset, drift and spikes."""

from dataclasses import dataclass, replace
from typing import Any

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.sensing import Sensing


@dataclass(frozen=True)
class Problem:
    """values = A · x + nuisance · z + noise, with z ~ N(0, I) and the image in its own units = level + scale · x.

    Repeats are merged and spikes left out. `level` and `scale` give x about zero mean and unit variance.
    """

    sensing: Sensing
    values: Floats
    noise_variance: Floats
    """Per reading. An estimate, which a solver with a sharper prior may refine."""
    nuisance: Floats
    """(count, K): the drift that may remain after its estimate was taken off. K is 0 for steady readings."""
    level: float
    scale: float
    spectrum: Floats | None = None
    """The variance of each of x's cosines, as far as the readings tell."""
    earlier: Estimate | None = None
    """The same solver's live answer a few readings ago, in this problem's level and scale. It may go on from there."""

    @property
    def spare_rows(self) -> Bools:
        """The rows that may be held out: all but one that alone fixes the level."""
        uniform = self.sensing.uniform
        return uniform**2 <= 0.2 * (uniform @ uniform)

    def in_own_units(self, image: Floats) -> Floats:
        return self.level + self.scale * image

    def image_in(self, other: Problem, image: Floats) -> Floats:
        """An x of this problem as an x of another."""
        return (self.level - other.level + self.scale * image) / other.scale

    def take(self, rows: Ints) -> Problem:
        return replace(
            self,
            sensing=self.sensing.take(rows),
            values=self.values[rows],
            noise_variance=self.noise_variance[rows],
            nuisance=self.nuisance[rows],
        )


@dataclass(frozen=True)
class Estimate:
    """A solver's answer for x."""

    image: Floats
    std: Floats | None = None
    probability: Floats | None = None
    """Two-level solvers: the chance that a pixel has the higher level."""
    text: str | None = None
    """What a QR code in the image says."""
    state: Any = None
    """What the solver needs, beside the image, to go on from here."""
