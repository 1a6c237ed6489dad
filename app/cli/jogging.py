"""Jogs as they are typed: x+1 or y-0,5, in millimetres."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from maskraster.config.geometry import Point

JOG_HELP = "x+1 or y-0.5 jogs the stage by so many mm"
_STEP = r"([xy])([-+](?:\d+[.,]?\d*|[.,]\d+))(?:mm)?"


def jog_in(typed: str) -> Point | None:
    """None for any other text. Steps along both axes can be given together."""
    from maskraster.config.geometry import Point  # not for --help

    text = "".join(typed.lower().replace("−", "-").split())
    if not re.fullmatch(f"(?:{_STEP})+", text):
        return None
    steps = re.findall(_STEP, text)
    return Point(*(sum(float(mm.replace(",", ".")) for axis, mm in steps if axis == name) for name in "xy"))
