"""Readings that return to an earlier pattern or position, which are those with equal labels."""

import numpy as np

from maskraster.recon.arrays import Bools, Floats, Ints


def is_revisit(labels: Ints) -> Bools:
    """True for all but the first reading of each label."""
    revisits = np.ones(len(labels), bool)
    revisits[np.unique(labels, return_index=True)[1]] = False
    return revisits


def revisit_changes(values: Floats, labels: Ints) -> Floats:
    """From each visit of a position to the next."""
    order = np.argsort(labels, kind="stable")
    return np.diff(values[order])[np.diff(labels[order]) == 0]
