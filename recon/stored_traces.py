"""Traces that are too many for the memory. They stay in a file, and are read some at a time."""

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, cast

import numpy as np

from maskraster.recon.arrays import Floats, InputError, Ints

HELD_BYTES = 64_000_000
"""Traces up to this size are simply kept in memory."""
BATCH = 512
"""Traces that are worked on at once."""


@dataclass(frozen=True, eq=False)
class StoredTraces:
    """Stands in for an array of (count, samples). Indexing its rows reads them, and `take` selects without reading."""

    fetch: Callable[[Ints], Floats]
    rows: Ints
    """What `fetch` calls each trace."""
    samples: int
    dtype: np.dtype
    derived: dict[str, Any] = field(default_factory=dict)
    """What was worked out from the store, for all selections of it to share."""
    ndim = 2

    def as_array(self) -> Floats:
        """For code that takes an array of traces and needs no more of it than this class has."""
        return cast(Floats, self)

    def held_if_few(self) -> Floats:
        return self[:] if len(self) * self.samples * self.dtype.itemsize <= HELD_BYTES else self.as_array()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.samples

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: int | slice | np.ndarray) -> Floats:
        wanted = np.asarray(self.rows[rows])
        return self.fetch(wanted.ravel()).reshape(*wanted.shape, self.samples)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> Floats:
        return np.asarray(self[:], dtype)

    def take(self, rows: Ints, axis: int = 0) -> StoredTraces:
        return replace(self, rows=self.rows[rows])

    def mean(self, axis: int = 0, dtype: type | None = None, keepdims: bool = False) -> Floats:
        total = np.sum([batch.sum(axis=0, dtype=float) for batch in batches(self)], axis=0, keepdims=True)
        return ((total if keepdims else total[0]) / len(self)).astype(dtype or self.dtype)


def batches(traces: Floats | StoredTraces) -> Iterator[Floats]:
    return (traces[start : start + BATCH] for start in range(0, len(traces), BATCH))


class Spool:
    """Traces in single precision. Past `HELD_BYTES` they move to a temporary file, which goes with this object."""

    def __init__(self, samples: int) -> None:
        self._samples, self._count, self._lock = samples, 0, threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(HELD_BYTES, prefix="maskraster-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @property
    def traces(self) -> StoredTraces:
        """Those appended so far."""
        return StoredTraces(self._read, np.arange(self._count), self._samples, np.dtype(np.float32))

    def append(self, traces: Floats) -> None:
        with self._at(self._count):
            self._file.write(np.ascontiguousarray(traces, np.float32).data)
            self._file.flush()
            self._count += len(traces)

    def _read(self, rows: Ints) -> Floats:
        traces = np.empty((len(rows), self._samples), np.float32)
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
        for start, end in pairwise([*starts, len(rows)]):
            with self._at(int(rows[start])):
                self._file.readinto(traces[start:end].data)
        return traces

    @contextmanager
    def _at(self, row: int) -> Iterator[None]:
        with self._lock:
            try:
                self._file.seek(4 * self._samples * row)
                yield
            except OSError as error:
                raise InputError(
                    f"Cannot keep the traces in {tempfile.gettempdir()}: {error.strerror}. Free some space there, "
                    "or name another folder in the environment variable TMPDIR."
                ) from None
