"""Perceptually even colour maps, under the names that Matplotlib gives them."""

from functools import cache

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QImage

from maskraster.app.desk.scan.layers import Layer

COLOUR_MAPS = {"inferno": "Inferno", "viridis": "Viridis", "cividis": "Cividis", "magma": "Magma", "gray": "Grey"}
_OWN_NAMES = {"gray": "CET-L1", "signed": "CET-D1", "spread": "viridis"}


@cache
def colour_table(name: str) -> np.ndarray:
    """256 colours as RGB bytes."""
    known = name if name in COLOUR_MAPS or name in _OWN_NAMES else next(iter(COLOUR_MAPS))
    return pg.colormap.get(_OWN_NAMES.get(known, known)).getLookupTable(nPts=256, alpha=False)


def table_for(layer: Layer, colour_map: str) -> np.ndarray:
    return colour_table(colour_map if layer.palette == "signal" else layer.palette)


def coloured(values: np.ndarray, levels: tuple[float, float], table: np.ndarray) -> QImage:
    """A pixel without a value is transparent."""
    low, high = levels
    shares = np.clip(np.nan_to_num((values - low) / (high - low or 1)), 0, 1)
    opacity = np.where(np.isnan(values), 0, 255).astype(np.uint8)
    pixels = np.ascontiguousarray(np.dstack([table[np.round(shares * (len(table) - 1)).astype(int)], opacity]))
    rows, cols = values.shape
    return QImage(pixels.data, cols, rows, 4 * cols, QImage.Format.Format_RGBA8888).copy()
