"""Chooses the next positions of an adaptive scan from its readings so far."""

from math import ceil

import numpy as np

from maskraster.app.acquisition.planning import Planner
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan import Scan
from maskraster.app.pipeline import picture_of
from maskraster.recon.adaptive import most_uncertain
from maskraster.recon.arrays import Ints
from maskraster.recon.limits import is_large
from maskraster.recon.orders import in_patches, loop_length, reference_position
from maskraster.recon.orders.spots import most_telling
from maskraster.recon.solvers import AUTO, BAYES


def next_pass(planner: Planner, scan: Scan, count: int) -> Ints:
    """(count, 2) rows and columns, on a short tour from the end of the plan."""
    dataset, plan = Dataset.of_scan(scan), scan.arrays["plan"]
    if scan.plate:
        # The peak to peak of a trace is not linear in the image, but a time gate is.
        dataset = picture_of(dataset, BAYES.name, live=True).dataset if dataset.has_traces else dataset
        return planner.toured(most_uncertain(dataset.measurements, count), plan[-1])
    result, visited = picture_of(dataset, AUTO.name, live=True).reconstruction, np.zeros(scan.shape, bool)
    visited[tuple(plan.T)] = True
    visited &= not visited.all()  # past a complete raster, it starts again
    assert result.std is not None
    # Each pass begins at the reference position, which shows drift and lost steps.
    reference = np.array(reference_position(scan.shape))
    loops = ceil(count / loop_length(visited.size, late=True)) if is_large(scan.shape) else 1
    chosen = most_telling(result.image, result.std, visited, min(count - loops, int((~visited).sum())))
    if loops > 1:
        return np.vstack([*in_patches(chosen, reference, loops)])
    return np.vstack([reference, planner.toured(chosen, reference)])
