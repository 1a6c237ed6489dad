"""Priors on spins, +1 for the higher level and -1 for the lower. Each learns its parameters as it is used."""

from typing import Protocol

import numpy as np

from maskraster.recon.arrays import Floats, Shape

_MOST_LOPSIDED = 0.998
_STRONGEST_BOND = 0.6
"""tanh of the coupling. Stronger bonds make belief propagation on a grid overconfident."""


class SpinPrior(Protocol):
    def leaning(self, field: Floats) -> Floats:
        """What the prior adds to each spin's field, given those of all the others. A field is half the log odds."""


class Independent:
    """Every pixel is high with the same chance."""

    def __init__(self, mean: float, learn: bool = True) -> None:
        self._mean, self._learn = mean, learn

    def leaning(self, field: Floats) -> Floats:
        leaning = np.arctanh(np.clip(self._mean, -_MOST_LOPSIDED, _MOST_LOPSIDED))
        if self._learn:
            self._mean = np.tanh(field + leaning).mean()
        return np.full(field.shape, leaning)


class Ising:
    """Neighbours tend to agree: a Markov random field, solved by belief propagation that carries on between calls."""

    def __init__(self, shape: Shape) -> None:
        self._bond = 0.4
        self._inbox = np.zeros((4, *shape))
        """The field that each pixel gets from above, below, the left and the right."""

    def leaning(self, field: Floats) -> Floats:
        for _ in range(2):
            from_above, from_below, from_left, from_right = np.tanh(field + self._inbox.sum(axis=0) - self._inbox)
            # What a pixel tells a neighbour leaves out what that neighbour told it.
            down, up, right, left = from_below[:-1], from_above[1:], from_right[:, :-1], from_left[:, 1:]
            self._inbox[0, 1:] = np.arctanh(self._bond * down)
            self._inbox[1, :-1] = np.arctanh(self._bond * up)
            self._inbox[2, :, 1:] = np.arctanh(self._bond * right)
            self._inbox[3, :, :-1] = np.arctanh(self._bond * left)
        self._learn_bond(np.r_[(down * up).ravel(), (right * left).ravel()])
        return self._inbox.sum(axis=0)

    def _learn_bond(self, agreement: Floats) -> None:
        """A Newton step on the Bethe likelihood, Σ log(1 + bond · agreement)."""
        slopes = agreement / (1 + self._bond * agreement)
        self._bond = float(np.clip(self._bond + slopes.sum() / (slopes @ slopes + 10), 0, _STRONGEST_BOND))
