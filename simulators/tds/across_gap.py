"""A layered sample whose pulse diffracts, frequency by frequency, on its way to the plate or the spot."""

import numpy as np

from maskraster.simulators.bench import Bench
from maskraster.simulators.diffraction import Diffraction
from maskraster.simulators.optics import FINE
from maskraster.simulators.tds.sample import LIGHT_UM_PER_PS, LayeredSample

_LOWEST_THZ, _STEP = 0.05, 0.07
"""The field is worked out at frequencies that differ by this share, and interpolated between them."""
_MOST_TURN_RAD = 0.4
"""Of the warp's phase, from one such frequency to the next."""
_MOST_FREQUENCIES = 400


class DiffractedSample(LayeredSample):
    """Its edges continue outwards."""

    def __init__(self, bench: Bench, mirror: bool, through: bool) -> None:
        optics, setup = bench.optics, bench.simulation.tds
        super().__init__(setup, optics.pixels(optics.scene), mirror, through)
        fine = LayeredSample(setup, optics.blurred(optics.scene), mirror, through)
        lead_ps = (2 * fine.height_um / LIGHT_UM_PER_PS).astype(np.float32)
        widest_thz = _MOST_TURN_RAD / (2 * np.pi * max(float(np.abs(lead_ps).max()), 1e-6))
        nodes = [_LOWEST_THZ]
        while nodes[-1] < self._thz[-1]:
            nodes.append(nodes[-1] + min(_STEP * nodes[-1], max(widest_thz, self._thz[-1] / _MOST_FREQUENCIES)))
        gap = Diffraction(optics.scene.shape, bench.pitch_mm / FINE, continued=True, margin=0.5)
        powers = (fine.reflectance ** np.arange(3)[:, None, None]).astype(np.float32)

        def at_the_plate(thz: float) -> np.ndarray:
            factors = gap.factors(LIGHT_UM_PER_PS / 1000 / thz, bench.gap_mm)
            # In the sample's spectra a delay lowers the phase.
            fields = gap.carried(powers * np.exp(2j * np.pi * thz * lead_ps), factors.conj())
            return fields.reshape(3, optics.shape[0], FINE, optics.shape[1], FINE).mean(axis=(2, 4)).reshape(3, -1)

        self._nodes_thz, self._fields = nodes, np.stack([at_the_plate(float(thz)) for thz in nodes], axis=1)

    def spectrum(self, weights: np.ndarray) -> np.ndarray:
        lit = np.flatnonzero(weights)
        sums = self._fields[..., lit] @ weights.ravel()[lit]
        return np.sum([np.interp(self._thz, self._nodes_thz, each) for each in sums] * self._echoes, axis=0)
