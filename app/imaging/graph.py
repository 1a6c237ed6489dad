"""Curves with their axes and units, for the console to draw and for export as a table or a figure."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from maskraster.app.common.notebook import ShownInline
from maskraster.app.datasets.dataset import Dataset
from maskraster.recon.arrays import Floats

_UNSURE = 3.0
"""Times the median error."""


class Curve(NamedTuple):
    column: str
    """Its heading in a table."""
    label: str
    values: Floats
    errors: Floats | None = None
    """One standard deviation."""


class Panel(NamedTuple):
    label: str
    unit: str
    curves: tuple[Curve, ...]
    """The first is the subject, and the others are for comparison."""

    @property
    def caption(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def span(self) -> tuple[float, float] | None:
        """Of the values to show, if they have errors. The least certain ones would flatten all the others."""
        values, errors = self.curves[0].values, self.curves[0].errors
        if errors is None or not (known := np.isfinite(values + errors)).any():
            return None
        sure = known & (errors <= _UNSURE * np.median(errors[known]))
        low, high = float(np.min((values - errors)[sure])), float(np.max((values + errors)[sure]))
        return (low - (high - low) / 15, high + (high - low) / 15) if high > low else None


@dataclass(frozen=True, repr=False)
class Graph(ShownInline):
    """One or more panels over one axis. `graph["column"]` gives a column of its table."""

    title: str
    dataset: Dataset
    axis: Curve
    axis_unit: str
    panels: tuple[Panel, ...]
    _: KW_ONLY
    further: tuple[Curve, ...] = ()
    """Columns of the table that are not drawn."""
    interest: tuple[float, float] | None = None
    """The part of the axis that is worth looking at."""
    shaded: tuple[float, float] | None = None
    """A part of the axis to mark, such as a gate."""
    notes: tuple[str, ...] = ()
    """How it was made, in whole sentences."""

    @property
    def axis_caption(self) -> str:
        return f"{self.axis.label} ({self.axis_unit})" if self.axis_unit else self.axis.label

    @property
    def columns(self) -> dict[str, Floats]:
        """The axis, the curves, their errors, and any further ones."""
        return dict(self._columns())

    def __getitem__(self, column: str) -> Floats:
        return self.columns[column]

    def __repr__(self) -> str:
        return f"<{self.title}: {len(self.axis.values)} rows of {', '.join(self.columns)}>"

    def _columns(self) -> Iterator[tuple[str, Floats]]:
        curves = [curve for panel in self.panels for curve in panel.curves]
        yield from ((curve.column, curve.values) for curve in (self.axis, *curves))
        yield from ((f"{curve.column}_error", curve.errors) for curve in curves if curve.errors is not None)
        yield from ((curve.column, curve.values) for curve in self.further)
