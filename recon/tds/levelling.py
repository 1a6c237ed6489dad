"""A raster's traces without their offset, each moved so that the surface's echo comes at the same time."""

import threading
from typing import NamedTuple

import numpy as np

from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.stored_traces import Spool, StoredTraces, batches
from maskraster.recon.tds.surface import SurfaceEchoes
from maskraster.recon.tds.traces import shifted

_SAMPLED = 4096
"""Traces from which the typical echo is learned."""
_ENOUGH_ECHOES = 64
"""With fewer, previews learn the echo anew whenever the scan has doubled."""


class Levelled(NamedTuple):
    traces: StoredTraces
    arrivals: Floats
    strengths: Floats
    """Both of each trace's surface echo, as `SurfaceEchoes` has them."""
    late: Floats
    """The samples by which each trace was moved forward."""


def levelled(traces: Floats, step_ps: float, live: bool) -> Levelled:
    """Stored traces keep the result. A preview then adds only its new traces, or takes a part of a longer one."""
    if not isinstance(traces, StoredTraces):
        return _Levelling(traces, step_ps).first(traces)
    kept: _Levelling | None = traces.derived.get("levelling")
    if not (kept and kept.serves(traces.rows, live)):
        kept = traces.derived["levelling"] = _Levelling(traces.as_array(), step_ps)
    return kept.first(traces.as_array())


def without_offset(traces: Floats) -> Floats:
    """The amplifier's offset is the level between the pulses. A mean would also take off a part of a lopsided pulse."""
    traces = traces.astype(np.float32)
    return traces - np.median(traces, axis=1, keepdims=True)


class _Levelling:
    def __init__(self, traces: Floats, step_ps: float) -> None:
        self._step_ps, self._learned_from = step_ps, len(traces)
        self._spool, self._lock = Spool(traces.shape[1]), threading.Lock()
        self._rows = _rows_of(traces)
        self._found = np.empty((2, 0))
        sample = traces.take(np.sort(np.random.default_rng(0).permutation(len(traces))[:_SAMPLED]), axis=0)
        sample = np.concatenate([without_offset(batch) for batch in batches(sample)])
        self._typical = SurfaceEchoes(sample, step_ps)
        if len(sample) == len(traces):
            self._add(sample, self._typical)

    def serves(self, rows: Ints, live: bool) -> bool:
        """A final cube depends on its own traces alone."""
        shared = min(len(rows), len(self._rows))
        if not np.array_equal(rows[:shared], self._rows[:shared]):
            return False
        if not live:
            return len(rows) == self._learned_from
        return int(np.count_nonzero(self._typical.strengths)) >= _ENOUGH_ECHOES or len(rows) < 2 * self._learned_from

    def first(self, traces: Floats) -> Levelled:
        with self._lock:
            self._rows = max(self._rows, _rows_of(traces), key=len)
            for batch in batches(traces.take(np.arange(self._found.shape[1], len(traces)), axis=0)):
                self._add(flat := without_offset(batch), SurfaceEchoes(flat, self._step_ps, self._typical))
            arrivals, strengths = self._found[:, : len(traces)]
            moved = self._spool.traces.take(np.arange(len(traces)))
        return Levelled(moved, arrivals, strengths, arrivals - self._typical.usual_arrival)

    def _add(self, traces: Floats, echoes: SurfaceEchoes) -> None:
        for batch, arrivals in zip(batches(traces), batches(echoes.arrivals), strict=True):
            self._spool.append(shifted(batch, self._typical.usual_arrival - arrivals))
        self._found = np.hstack([self._found, [echoes.arrivals, echoes.strengths]])


def _rows_of(traces: Floats) -> Ints:
    return traces.rows if isinstance(traces, StoredTraces) else np.arange(len(traces))
