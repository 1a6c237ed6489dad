"""Which picture of a cube to show, and what has to be known of the sample for it."""

import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat

from maskraster.app.datasets.options import Word
from maskraster.config.model import Model, validated

QuantityName = Literal[
    "gate",
    "peak",
    "time-of-flight",
    "amplitude",
    "phase",
    "height",
    "slice",
    "field",
    "thickness",
    "interface",
    "echo",
    "index",
    "absorption",
]


class ViewKind(NamedTuple):
    title: str
    settings: tuple[str, ...]
    """The fields of `CubeView` that change this view."""
    family: Literal["amplitude", "timing", "layer", "material"]


_GEOMETRY = ("arrangement", "incidence_deg")
_DEPTH = ("delay_ps", "depth_um", "index")
_LAYER = ("layer", "index", *_GEOMETRY)
MATERIAL_SETTINGS = ("thickness_mm", "thickness_error_mm", "backing", "polarisation", "echoes", *_GEOMETRY)
KINDS: dict[QuantityName, ViewKind] = {
    "gate": ViewKind("Gated field", ("gate_ps",), "amplitude"),
    "peak": ViewKind("Peak amplitude", ("gate_ps",), "amplitude"),
    "time-of-flight": ViewKind("Time of flight", ("gate_ps",), "timing"),
    "amplitude": ViewKind("Band amplitude", ("gate_ps", "band_thz"), "amplitude"),
    "phase": ViewKind("Band phase", ("gate_ps", "band_thz"), "timing"),
    "height": ViewKind("Height", _GEOMETRY, "timing"),
    "slice": ViewKind("Envelope at a depth", _DEPTH, "amplitude"),
    "field": ViewKind("Field at a depth", _DEPTH, "amplitude"),
    "thickness": ViewKind("Layer thickness", _LAYER, "layer"),
    "interface": ViewKind("Interface depth", _LAYER, "layer"),
    "echo": ViewKind("Interface echo", ("layer",), "layer"),
    "index": ViewKind("Refractive index", ("gate_ps", "band_thz", *MATERIAL_SETTINGS), "material"),
    "absorption": ViewKind("Absorption", ("gate_ps", "band_thz", *MATERIAL_SETTINGS), "material"),
}


def _with_point(typed: Any) -> Any:
    return typed.replace(",", ".").replace("−", "-") if isinstance(typed, str) else typed


def _ends(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    if typed.count(":") != 1:
        raise ValueError("it should be two numbers with a colon between them, such as 0.5:1.2")
    return _with_point(typed).split(":")


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("its start should come before its end")
    return span


def _each_layer(typed: Any) -> Any:
    if isinstance(typed, str):
        return re.split(r"[:;\s]+", _with_point(typed).strip())
    return (typed,) if isinstance(typed, int | float) else typed


Typed = BeforeValidator(_with_point)
Index = Annotated[float, Field(ge=1, le=100)]


class CubeView(Model):
    """Which picture of a cube to make, and what is known of the sample. `KINDS` says which settings each one uses."""

    quantity: Annotated[QuantityName, Word] = "gate"
    gate_ps: Annotated[tuple[float, float], BeforeValidator(_ends), AfterValidator(_rising)] | None = None
    """Left out: for `gate` and `time-of-flight` the echo that differs most between pixels, else the whole trace."""
    band_thz: (
        Annotated[tuple[NonNegativeFloat, NonNegativeFloat], BeforeValidator(_ends), AfterValidator(_rising)] | None
    ) = None
    """Left out: where the pulse is strongest."""
    delay_ps: Annotated[float, Typed] | None = None
    depth_um: Annotated[float, Typed] | None = None
    """Where to slice, by delay or else by depth below the surface. Left out: at the echo that differs most."""
    index: Annotated[tuple[Index, ...], BeforeValidator(_each_layer)] = ()
    """Of each layer from the top, and the last for all below. Left out, depths and thicknesses are optical ones."""
    layer: Annotated[int, Field(ge=1, le=7)] = 1
    """Counted from the top."""
    thickness_mm: Annotated[float, Field(gt=0, le=1000), Typed] | None = None
    """Of the slab, for its index and absorption. Left out: the file's."""
    thickness_error_mm: Annotated[NonNegativeFloat, Typed] | None = None
    """Left out: 1 % of the thickness."""
    backing: Annotated[Literal["air", "metal", "unseen"] | Index, Typed, Word] | None = None
    """What lies behind the slab in reflection, or its index. `unseen` uses the front face's echo alone."""
    polarisation: Annotated[Literal["s", "p"], Word] | None = None
    echoes: bool = True
    """Whether the echoes inside a thin slab are modelled."""
    arrangement: Annotated[Literal["reflection", "transmission"], Word] | None = None
    incidence_deg: Annotated[float, Field(ge=0, lt=85), Typed] | None = None
    """These two replace what the scan or the file says."""

    @property
    def kind(self) -> ViewKind:
        return KINDS[self.quantity]

    @classmethod
    def parse(
        cls, quantity: str | None = None, gate: str | None = None, band: str | None = None, **settings: Any
    ) -> CubeView:
        """From typed words such as "phase", "872:876" and "0.5:1". Settings of None keep their defaults.

        Without a quantity, a band asks for the amplitude in it, and a delay or a depth for the slice there.
        """
        given = {
            name: value for name, value in {"gate_ps": gate, "band_thz": band, **settings}.items() if value is not None
        }
        usual = "amplitude" if "band_thz" in given else "slice" if given.keys() & {"delay_ps", "depth_um"} else "gate"
        return validated(cls, {"quantity": quantity or usual, **given}, "The view")
