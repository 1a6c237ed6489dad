"""When the echo of a sample's top arrives in each trace of a raster scan."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.stored_traces import batches
from maskraster.recon.tds.strength import too_weak
from maskraster.recon.tds.traces import analytic, lags

_FAINTEST_SURFACE = 0.12
"""Against the trace's strongest echo. Plastic over metal gives about 0.2, a real pulse's precursors 0.05."""
_ABOVE_NOISE = 5.0
"""Times the envelope's median."""
_PULSE_PS = 0.8
"""Half the length of a pulse."""


def first_echoes(traces: Floats, step_ps: float) -> tuple[Ints, Bools, Floats]:
    """The sample at which each trace's first echo peaks, whether it has an echo at all, and the strongest's peak.

    It is the first and not the strongest, which may come from inside the sample in one pixel and not in the next.
    """
    envelopes = np.abs(analytic(traces))
    floors = np.maximum(_FAINTEST_SURFACE * envelopes.max(axis=1), _ABOVE_NOISE * np.median(envelopes[:, ::8], axis=1))
    tops = envelopes == maximum_filter1d(envelopes, 2 * _half_pulse(step_ps) + 1)
    echoes = tops & (envelopes > floors[:, None])
    return echoes.argmax(axis=1), echoes.any(axis=1), envelopes.max(axis=1)


class SurfaceEchoes:
    """Each surface echo's arrival in samples, by correlation with the typical one, and its strength.

    A trace too weak to time, as from a hole or from behind a blocker, has the strength 0 and the usual arrival.
    What is typical, weak and usual is learned from these traces, or else taken from `like`.
    """

    def __init__(self, traces: Floats, step_ps: float, like: SurfaceEchoes | None = None) -> None:
        echoes_by_batch = (first_echoes(batch, step_ps) for batch in batches(traces))
        peaks, found, strongest = map(np.concatenate, zip(*echoes_by_batch, strict=True))
        self._strongest: Floats = np.append(strongest, like._strongest if like else [])
        found &= ~too_weak(self._strongest, 0)[: len(traces)]
        half = _half_pulse(step_ps)
        around = np.arange(-2 * half, 2 * half + 1)
        echoes = np.take_along_axis(traces, (peaks[:, None] + around).clip(0, traces.shape[1] - 1), axis=1)
        taper = np.cos(np.pi / 2 * (around / (1.5 * half)).clip(-1, 1)) ** 2
        self._typical: Floats | None = like._typical if like else None
        if not like and found.any():
            self._typical = np.linalg.svd(echoes[found] * taper, full_matrices=False)[2][0]
        if self._typical is None:
            self.arrivals, self.strengths, self.usual_arrival = np.zeros(len(traces)), np.zeros(len(traces)), 0.0
            return
        arrivals = peaks + lags(echoes, self._typical, max(half // 4, 2))
        self.usual_arrival = like.usual_arrival if like else float(np.median(arrivals[found]))
        self.arrivals = np.where(found, arrivals, self.usual_arrival)
        self.strengths = np.linalg.norm(echoes * taper, axis=1) * found


def _half_pulse(step_ps: float) -> int:
    return max(round(_PULSE_PS / step_ps), 2)
