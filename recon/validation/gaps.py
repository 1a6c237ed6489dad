"""The error of a large raster between its readings, from pixels that were read and then held out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from maskraster.recon.arrays import Bools, Floats
from maskraster.recon.preprocessing.placement import squared_slopes
from maskraster.recon.solvers.bayes import neighbourhood_mean
from maskraster.recon.solvers.interpolation import interpolated

_HELD_SHARE = 0.1
_WIDEST = 8
"""Pixels, of a block that is held out."""
_NOISE_IN_A_MISS = 1.7
"""A held-out pixel's own noise variance, and the 0.7 of it that the spline takes from its neighbours."""
_WIDE_GAP = 1.5
"""Times the distance of the held-out pixels from the rest. These say little about places further out."""
_OF_A_DIFFERENCE = 0.6
"""Deep in a gap, the squared error against the mean squared difference of two pixels as far apart as its rim is."""
_PAIRS = 12_000


@dataclass(frozen=True)
class HeldOut:
    """`image` passes through the `known` pixels."""

    image: Floats
    known: Bools

    @cached_property
    def _distance(self) -> Floats:
        return ndimage.distance_transform_edt(~self.known)

    @cached_property
    def held(self) -> Bools:
        """In blocks as wide as the gaps, since along a sweep each pixel is all but given by the next."""
        side = 1 if self.known.mean() > 0.9 else min(round(2 * np.quantile(self._distance[::3, ::3], 0.9) - 1), _WIDEST)
        rows, cols = (np.arange(length) // max(side, 1) for length in self.known.shape)
        lots = np.random.default_rng(0).random((rows[-1] + 1, cols[-1] + 1))[rows][:, cols]
        return self.known & (lots < np.quantile(lots[self.known], _HELD_SHARE, method="higher"))

    @cached_property
    def rest(self) -> Bools:
        return self.known & ~self.held

    @cached_property
    def from_the_rest(self) -> Floats:
        return interpolated(self.image, self.rest)

    @property
    def is_near(self) -> Bools:
        """The pixels that lie no further from a reading than a held-out one may."""
        return self._distance <= _WIDEST / 2

    @property
    def noise_ceiling(self) -> float:
        """The noise's standard deviation, if all that usually eludes the spline is noise."""
        misses = np.abs(self.image - self.from_the_rest)[self.held]
        return float(np.median(misses) / 0.6745 / _NOISE_IN_A_MISS**0.5) if misses.size else 0.0

    def gap_variance(self, noise_variance: float) -> Floats:
        """The squared error of each interpolated pixel, beyond its noise."""
        if self.known.all() or not self.held.any():
            return np.zeros(self.known.shape)
        distance, tried = self._distance, ndimage.distance_transform_edt(~self.rest)
        spacing = interpolated(tried, self.held, 0)
        lags, differences = self._differences(distance <= spacing, noise_variance)
        # Differences grow with distance by a power from 0 in a fine texture to 2 in a smooth field, where the spline
        # follows the slope and its error grows faster still.
        nearer, further = np.interp(np.median(tried[self.held]) * np.array([1, 3]), lags, differences)
        power = np.clip(np.log(further / nearer) / np.log(3), 0, 2) if nearer > 0 and further > 0 else 0
        growth = np.minimum(distance / spacing, _WIDE_GAP) ** max(power, 2 * power - 1) * ~self.known
        # The held-out pixels are too few to say where the error lies. It goes with how the readings nearby differ.
        here, there = (
            neighbourhood_mean(squared_slopes(each)) * spacing**2 for each in (self.image, self.from_the_rest)
        )
        misses = np.mean((self.image - self.from_the_rest)[self.held] ** 2) - _NOISE_IN_A_MISS * noise_variance
        near = growth * here * max(float(misses), 0) / (there[self.held].mean() or 1)
        far = _OF_A_DIFFERENCE * np.interp(distance, lags, differences)
        return np.where(distance > _WIDE_GAP * spacing, np.maximum(near, far), near)

    def _differences(self, near_readings: Bools, noise_variance: float) -> tuple[Floats, Floats]:
        """Distances, and the mean squared difference of pixels so far apart, where the readings show it."""
        random, shape = np.random.default_rng(0), np.array(self.known.shape)[:, None]
        places = np.array(np.divmod(random.choice(np.flatnonzero(near_readings), _PAIRS), shape[1]))
        lags, differences = 2 ** np.arange(int(np.log2(shape.max())) + 1), []
        directions = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)]).T[:, random.integers(4, size=_PAIRS)]
        for lag in lags:
            others = places + lag * directions
            paired = np.flatnonzero(((others >= 0) & (others < shape)).all(axis=0))
            paired = paired[near_readings[*others[:, paired]]]
            changes = self.image[*places[:, paired]] - self.image[*others[:, paired]]
            differences.append(np.mean(changes**2) - 2 * noise_variance if paired.size else 0.0)
        return lags.astype(float), np.maximum.accumulate(np.maximum(differences, 0))
