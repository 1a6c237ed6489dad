"""Finding the gap, the phase and the sense of Y from readings through a plate.

The readings' probability for a Gaussian sample finds them from any start. But to it the edges of a phase object look
like a blur. So the gap is then moved to where the learned prior is surest of its image.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from maskraster.recon.arrays import Floats
from maskraster.recon.sensing import Propagation
from maskraster.recon.solvers import LEARNED
from maskraster.recon.threads import in_parallel
from maskraster.recon.validation.folds import Fold
from maskraster.recon.waves.evidence import Account, Evidence
from maskraster.recon.waves.field import Focus, Waves
from maskraster.recon.waves.model import Model, Setting
from maskraster.recon.waves.parts import Parts

_MOST_READINGS = 360
"""For the Gaussian sample, whose work grows with their cube."""
_USUAL_SHARE, _MOST_SHARE = 0.2, 0.4
"""Of all positions, for the learned prior. With more than the most, it has too little to be unsure of."""
_ROUGH_STEP, _FIRST_STEP, _FINE_STEP = 0.53, 0.33, 0.03
"""Between trial places. The probability falls steadily over two rough steps on either side of the truth. The learned
prior's doubt has small dips far from it, which the first step passes over."""
_SPREADS, _MISFITS = (0.0, 0.02, 0.1, 0.3, 1.0), (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3)
_CLEAR = 10.0
"""Nats by which the readings must prefer another sense than the one given."""
_RISE_AT_ONE_ERROR = 0.02
"""The share by which the learned prior's variance rises at one standard error from the best gap."""


class _Guess(NamedTuple):
    """Whether the sample has a sharp rim, and where its spread and misfit stand in their tables.

    The defaults suit any sample well enough to find the gap roughly.
    """

    aperture: bool = True
    spread: int = 2
    misfit: int = 4

    def neighbours(self) -> list[_Guess]:
        """Itself first."""
        spreads = [self._replace(spread=at) for at in range(len(_SPREADS)) if abs(at - self.spread) == 1]
        misfits = [self._replace(misfit=at) for at in range(len(_MISFITS)) if abs(at - self.misfit) == 1]
        return [self, *spreads, *misfits, self._replace(aperture=not self.aperture)]


class Focusing:
    """Trial gaps are counted as places: even steps of a small gap, and even factors on a large one."""

    def __init__(self, parts: Parts, waves: Waves) -> None:
        scan, order, self._waves = parts.scan, np.arange(parts.scan.count), waves
        if scan.is_scanned:  # neighbours say most about one another, and so about the finest detail
            order = np.argsort(np.abs(scan.positions - scan.positions.mean(axis=0)).max(axis=1), kind="stable")
        self._parts = parts.take(np.sort(order[:_MOST_READINGS]))
        self._patterns = self._parts.scan.patterns().astype(np.float32)
        self._guess, self._widest_mm = _Guess(), waves.widest_gap_mm(scan.shape)

    def rough_gap_mm(self) -> float:
        """The most probable gap for a Gaussian sample, from 0 up."""
        places = np.arange(0, self._place(self._widest_mm) + _ROUGH_STEP, _ROUGH_STEP)

        def improbability(place: float) -> float:
            return -self._account(self._evidence(self._gap_mm(place), True), _Guess(), with_offset=True).log_likelihood

        return self._gap_mm(_lowest(places, np.array(in_parallel(improbability, places)))[0])

    def setting(self, gap_mm: float) -> Setting:
        """The most probable account of the readings at this gap. Later trials keep its rim, spread and misfit."""
        evidence = cache(partial(self._evidence, gap_mm))
        probability = cache(lambda guess: self._account(evidence(guess.aperture), guess).log_likelihood)
        while (best := max(self._guess.neighbours(), key=probability)) != self._guess:
            self._guess = best
        return self._setting(gap_mm, evidence(best.aperture))

    def sharpest(self, parts: Parts, start_mm: float) -> Focus:
        """Downhill to the gap at which the learned prior is least uncertain of the image of these readings."""
        most = round(np.clip(_MOST_READINGS, _USUAL_SHARE * parts.scan.pixels, _MOST_SHARE * parts.scan.pixels))
        if parts.scan.count > most:
            parts = parts.take(np.sort(np.random.default_rng(0).permutation(parts.scan.count)[:most]))
        trials: list[float] = list(self._place(start_mm) + _FIRST_STEP * np.arange(-1, 2))
        tried: dict[float, tuple[float, int]] = {}
        while trials:
            tried.update(zip(trials, in_parallel(partial(self._doubt, parts), trials), strict=True))
            places, values = np.array([(place, tried[place][0]) for place in sorted(tried)]).T
            if self._gap_mm(best := float(places[values.argmin()])) > self._widest_mm:
                return Focus(start_mm, self._widest_mm, self._waves.sense)
            rooms = {side: np.min(ahead := side * (places - best), where=ahead > 0, initial=np.inf) for side in (-1, 1)}
            open_sides = [best + side * _FIRST_STEP for side, room in rooms.items() if room == np.inf]
            inside = [best + side * room / 3 for side, room in rooms.items() if room > 2 * _FINE_STEP]
            trials = open_sides or inside
        # Near the focus, the blur adds to the variance as the square of the distance.
        rises = (values / values.min() - 1) / _RISE_AT_ONE_ERROR
        place, curvature = _lowest(places, rises)
        rivals = np.abs(np.abs(places) - abs(place)) / np.sqrt(np.maximum(rises, 1))
        error = max(curvature**-0.5, rivals[rises < 4].max()) if curvature > 0 else np.inf
        error_mm = min(float(error * self._waves.depth_of_focus_mm * np.cosh(place)), self._widest_mm)
        return Focus(self._gap_mm(place), error_mm, tried[best][1])

    def _doubt(self, parts: Parts, place: float) -> tuple[float, int]:
        """The geometric mean of the pixels' variances at this place, and the sense of Y there."""
        setting = self._setting(gap_mm := self._gap_mm(place), self._evidence(gap_mm, self._guess.aperture))
        std = Fold(Model(parts, setting, one_phase=False).problem).enter(LEARNED).std
        return 1.0 if std is None else float(np.exp(2 * np.mean(np.log(std)))), setting.sense

    def _evidence(self, gap_mm: float, aperture: bool) -> Evidence:
        optics = Propagation(self._parts.scan.shape, self._waves.pitch_mm, self._waves.wavelength_mm, gap_mm, aperture)
        return Evidence(self._parts, self._patterns, optics)

    def _account(self, evidence: Evidence, guess: _Guess, with_offset: bool = False) -> Account:
        both = evidence.accounts(_SPREADS[guess.spread], _MISFITS[guess.misfit], with_offset)
        return max(both, key=lambda each: each.log_likelihood + _CLEAR * (each.sense == self._waves.sense))

    def _setting(self, gap_mm: float, evidence: Evidence) -> Setting:
        account, misfit = self._account(evidence, self._guess), _MISFITS[self._guess.misfit]
        return Setting(gap_mm, evidence.optics, account.sense, account.axis, misfit, self._waves.subpixel_share(gap_mm))

    def _place(self, gap_mm: float) -> float:
        return float(np.arcsinh(gap_mm / self._waves.depth_of_focus_mm))

    def _gap_mm(self, place: float) -> float:
        return self._waves.depth_of_focus_mm * float(np.sinh(abs(place)))


def _lowest(places: Floats, values: Floats) -> tuple[float, float]:
    """The vertex and the curvature of the parabola through the least value and its neighbours."""
    if (best := int(values.argmin())) in (0, len(values) - 1):
        return float(places[best]), 0.0
    curvature, slope, _ = np.polyfit(places[best - 1 : best + 2], values[best - 1 : best + 2], 2)
    return float(-slope / (2 * curvature)), float(curvature)
