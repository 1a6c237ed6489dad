"""The readings of repeated scans as one dataset.

Solving them together lowers the noise and leaves the error of the positions that none of them read. A mean of their
images would also keep each one's smoothing, which was chosen for its own, higher noise.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from maskraster.app.datasets.dataset import Dataset
from maskraster.config.errors import UserError
from maskraster.recon.arrays import Floats, Ints
from maskraster.recon.limits import most_readings
from maskraster.recon.stored_traces import StoredTraces


def pooled(repeats: Sequence[Dataset], starts_s: Sequence[float]) -> Dataset:
    """Join the scans of one sample.

    Parameters
    ----------
    repeats
        Scans of the same geometry. The detector's level may step from one to the next, as after a pause.
    starts_s
        When each began.

    Raises
    ------
    UserError
        If they have too many readings for one image.
    """
    first, parts = repeats[0], [each.measurements for each in repeats]
    if len(repeats) == 1:
        return first
    if (count := sum(map(len, parts))) > (most := most_readings(parts[0].sensing.shape)):
        raise UserError(f"The repeats have {count:,} readings, past the limit of {most:,} for one image.")
    assert first.geometry
    times_s, segments = [], []
    end_s, segment = -np.inf, 0
    for part, start_s in zip(parts, starts_s, strict=True):
        assert part.times_s is not None and part.segments is not None
        times_s.append(part.times_s + max(start_s, end_s))
        segments.append(part.segments + segment)
        end_s, segment = times_s[-1][-1], segments[-1][-1] + 1
    measurements = replace(
        first.measurements,
        sensing=first.geometry.sensing(sparse.vstack([part.sensing.footprints for part in parts], "csr")),
        values=_joined([part.values for part in parts]),
        times_s=np.concatenate(times_s),
        segments=np.concatenate(segments),
    )
    return replace(
        first,
        measurements=measurements,
        excluded=sum(each.excluded for each in repeats),
        corrections=(*first.corrections, f"The {count} readings of {len(repeats)} repeats were solved together"),
    )


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Traces that are too many for the memory stay in their files."""
    if parts[0].ndim == 1:
        return np.concatenate(parts)
    starts, samples = np.cumsum([0, *map(len, parts)]), parts[0].shape[1]

    def fetch(rows: Ints) -> Floats:
        traces, owners = np.empty((len(rows), samples), parts[0].dtype), np.searchsorted(starts, rows, "right") - 1
        for owner in np.unique(owners):
            traces[owners == owner] = parts[owner][rows[owners == owner] - starts[owner]]
        return traces

    return StoredTraces(fetch, np.arange(starts[-1]), samples, parts[0].dtype).held_if_few()
