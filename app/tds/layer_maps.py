"""From each trace's echoes to a layer's thickness, the depth of its bottom, or the strength of that echo."""

from math import cos, hypot, radians, sin, sqrt

import numpy as np

from maskraster.app.tds.view import CubeView
from maskraster.config.errors import UserError
from maskraster.recon.arrays import Floats
from maskraster.recon.tds.echoes import Echoes
from maskraster.recon.tds.material import DELAY_ERROR_PS
from maskraster.recon.tds.traces import LIGHT_UM_PER_PS


def um_per_ps(view: CubeView, layer: int = 1) -> float:
    """How much of a layer one picosecond stands for. Without an index, how much optical thickness."""
    if not view.index:
        return LIGHT_UM_PER_PS / (1 if view.arrangement == "transmission" else 2)
    angle = radians(view.incidence_deg or 0)
    across = sqrt(view.index[min(layer, len(view.index)) - 1] ** 2 - sin(angle) ** 2)
    if view.arrangement != "transmission":
        return LIGHT_UM_PER_PS / (2 * across)
    if across - cos(angle) < 1e-6:
        raise UserError("A sample with the index 1 does not delay the pulse. Give its true index.")
    return LIGHT_UM_PER_PS / (across - cos(angle))


def layer_map(echoes: Echoes, view: CubeView, has_reference: bool) -> tuple[Floats, Floats]:
    """Each trace's value and its standard error. Raises `UserError` if no trace has that layer."""
    layer = view.layer
    values: Floats
    stds: Floats
    if view.arrangement == "transmission":
        if view.quantity != "thickness" or layer > 1:
            raise UserError("In transmission only the whole sample's thickness shows. Measure layers in reflection.")
        delays_ps, errors_ps = echoes.between(np.ones(1))
        values, stds = delays_ps * um_per_ps(view), np.hypot(errors_ps, hypot(*[DELAY_ERROR_PS] * 2)) * um_per_ps(view)
    elif view.quantity == "echo":
        values, stds = echoes.strengths[:, layer], echoes.strength_errors[:, layer]
    else:
        counted = range(1 if view.quantity == "interface" else layer, layer + 1)
        scales = [um_per_ps(view, number) * (number in counted) for number in range(1, layer + 1)]
        values, stds = echoes.between(-np.diff(scales, prepend=0, append=0))
    if not np.isfinite(values).any():
        limit = "0.3 ps" if has_reference else "3 ps without a mirror's scan as --reference"
        raise UserError(
            f"No trace shows an echo from the bottom of layer {layer}. It must lie within the time window, and follow "
            f"the echo of the layer's top by more than about {limit}."
        )
    return values, stds


def layer_caption(view: CubeView, has_reference: bool) -> tuple[str, str]:
    index = ", n = " + " and ".join(f"{each:g}" for each in view.index[: view.layer]) if view.index else ""
    if view.quantity == "echo":
        return f"Echo below layer {view.layer}, against the {'reference' if has_reference else 'surface'}", ""
    which = "" if view.arrangement == "transmission" else f" of layer {view.layer}"
    name = f"thickness{which}" if view.quantity == "thickness" else f"depth of interface {view.layer}"
    return (name.capitalize() + index if index else f"Optical {name}"), "µm"
