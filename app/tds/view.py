"""Which picture of a cube to show."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, NonNegativeFloat

from maskraster.config.model import Model, validated

QuantityName = Literal["gate", "peak", "time-of-flight", "amplitude", "phase", "height"]
SPECTRAL = ("amplitude", "phase")


def _ends(typed: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    if typed.count(":") != 1:
        raise ValueError("it should be two numbers with a colon between them, such as 0.5:1.2")
    return typed.replace(",", ".").split(":")


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("its start should come before its end")
    return span


class CubeView(Model):
    quantity: QuantityName = "gate"
    gate_ps: Annotated[tuple[float, float], BeforeValidator(_ends), AfterValidator(_rising)] | None = None
    """Left out: for `gate` and `time-of-flight` the echo that differs most between pixels, else the whole trace."""
    band_thz: (
        Annotated[tuple[NonNegativeFloat, NonNegativeFloat], BeforeValidator(_ends), AfterValidator(_rising)] | None
    ) = None
    """Left out: where the pulse is strongest."""

    @classmethod
    def parse(cls, quantity: str | None = None, gate: str | None = None, band: str | None = None) -> "CubeView":
        """From typed words such as "phase", "872:876" and "0.5:1". A band alone asks for the amplitude in it."""
        quantity = quantity or ("amplitude" if band else "gate")
        return validated(cls, {"quantity": quantity.lower(), "gate_ps": gate, "band_thz": band}, "The view")
