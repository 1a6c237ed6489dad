"""A scan recipe: what to measure and when to stop."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, model_validator

from maskraster.config.errors import UserError
from maskraster.config.geometry import HandOrigin
from maskraster.config.model import Model, changed
from maskraster.config.rig import Rig
from maskraster.config.series import Series
from maskraster.config.typed import Moment, Name, Number, Pairs, Seconds, Text, moment_of, number_or_text

Order = Literal["auto", "progressive", "raster", "random", "equal", "adaptive", "adaptive-sequential"]


def _amount(typed: Any) -> str:
    text = str(typed).replace(" ", "").lower()
    if re.fullmatch(r"\d+|\d+([.,]\d+)?[%x]", text) and re.search("[1-9]", text):
        return text.replace(",", ".")
    raise ValueError("it should be a count (353), a share of all positions (20%) or a number of full passes (3x)")


Amount = Annotated[str, BeforeValidator(_amount)]


def count_of(amount: str, positions: int) -> int:
    """How many readings an amount such as 353, 20% or 3x is."""
    if amount[-1].isdigit():
        return int(amount)
    return max(1, round(float(amount[:-1]) * positions / (100 if amount[-1] == "%" else 1)))


class Region(Model):
    """The part of the sample that a raster scan covers, measured from the rig's origin."""

    x_mm: float = 0.0
    y_mm: float = 0.0
    width_mm: PositiveFloat
    height_mm: PositiveFloat
    step_mm: Annotated[float, Field(ge=0.0001)]

    @property
    def shape(self) -> tuple[int, int]:
        """Both edges are included. The slack keeps 0.3 / 0.1 from rounding down to 2."""
        return int(self.height_mm / self.step_mm + 1e-6) + 1, int(self.width_mm / self.step_mm + 1e-6) + 1

    @property
    def corners(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """(x, y) of the first and the last pixel's centre."""
        rows, cols = self.shape
        return (self.x_mm, self.y_mm), (self.x_mm + (cols - 1) * self.step_mm, self.y_mm + (rows - 1) * self.step_mm)


class Survey(Model):
    """The raster scan that a zoom is a part of. Its start and region tell it from others, whatever its name."""

    path: Text
    started: Text
    region: Region
    origin: HandOrigin | None = None


def with_region(settings: dict[str, Any]) -> dict[str, Any]:
    """Typed settings without those that are None, and with a `region` such as "30x20+5+10" and its `step` joined."""
    given = {name: value for name, value in settings.items() if value is not None}
    if "step" not in given and not isinstance(given.get("region"), str):
        return given
    number = r"(?:\d+[.,]?\d*|[.,]\d+)"
    parts = re.fullmatch(
        rf"(?P<width_mm>{number})[x×](?P<height_mm>{number})(?:(?P<x_mm>[+-]{number})(?P<y_mm>[+-]{number}))?",
        str(given.get("region")).lower().replace("mm", "").replace(" ", ""),
    )
    if not parts or "step" not in given:
        raise UserError("A raster scan needs a region and a step in mm, such as --region 30x20+5+10 --step 0.5.")
    sizes = parts.groupdict("0") | {"step_mm": str(given.pop("step")).lower().removesuffix("mm")}
    return given | {"region": {name: size.replace(",", ".") for name, size in sizes.items()}}


def with_series(settings: dict[str, Any]) -> dict[str, Any]:
    """Typed settings with `repeats`, `interval_s` and `vary`, such as "focus=1:5:0.5" or {"focus": [1, 2]}, joined."""
    rest = dict(settings)
    series: dict[str, Any] = {name: rest.pop(name) for name in ("repeats", "interval_s") if name in rest}
    if (vary := rest.pop("vary", None)) is not None:
        varied = dict([vary.split("=", 1)]) if isinstance(vary, str) and "=" in vary else vary
        if not isinstance(varied, dict) or len(varied) != 1:
            raise UserError("A series varies one setting, as in --vary frequency=90:110:5 or vary={'focus': [1, 2]}.")
        ((series["setting"], series["values"]),) = varied.items()
    return rest | {"series": series} if series else rest


class Recipe(Model):
    sample: Text = ""
    notes: Text = ""
    readings: Amount | None = None
    """Left out, the time, the stop rule or else the noise decides. A raster then reads every pixel."""
    duration_s: Seconds | None = None
    order: Order = "auto"
    motion: Literal["auto", "step", "continuous"] = "auto"
    """`auto` sweeps where that is quicker, unless a count, an order or full settling asks for readings at rest."""
    sweep_mm_s: PositiveFloat | None = None
    """The speed of each axis in a continuous scan. The stage and the link may allow less."""
    settling: Literal["modelled", "full"] = "modelled"
    """Whether to allow for what a lock-in remembers of each move, or to wait until it has forgotten."""
    region: Region | None = None
    """Makes it a raster scan: the stage moves the sample under a focused spot, with no mask."""
    survey: Survey | None = None
    """Makes it a zoom, which is shown in its place on that scan."""
    largest_gap_mm: PositiveFloat | None = None
    """For an adaptive raster: any disc of this diameter holds a reading, so that no such defect is missed."""
    method: str = "auto"
    seed: NonNegativeInt = 0
    """Of the random order."""
    stop_at_psnr_db: PositiveFloat | None = None
    """Stop when the image is estimated to be this good."""
    stop_when_steady: bool = False
    """Stop when the image no longer improves."""
    stop_when_decoded: bool = False
    """Stop when a QR code in the image can be read."""
    reconnect_s: Seconds | None = None
    """After a lasting fault, keep trying to reconnect for this long, and go on if the homing is intact."""
    settings: Annotated[dict[Name, Number], Pairs] = {}  # noqa: RUF012 - pydantic copies it
    """Values for the rig's further settings."""
    named_values: Annotated[dict[Name, Annotated[float | Text, BeforeValidator(number_or_text)]], Pairs] = {}  # noqa: RUF012
    """The user's own, such as the room's humidity. They are only recorded."""
    start: Moment | None = None
    series: Series | None = None

    def scheduled(self) -> Self:
        """With a start that is a time of day fixed to its next date, so that it holds after a crash or in a queue."""
        return changed(self, start=moment_of(self.start, datetime.now().astimezone())) if self.start else self

    def require_within(self, rig: Rig) -> None:
        """Raises `UserError` for a further setting that the rig lacks, or a value outside its limits."""
        for name, value in self.settings.items():
            rig.require_allowed(name, value)
        if self.series and self.series.setting:
            for value in self.series.values:
                rig.require_allowed(self.series.setting, value)

    @property
    def has_goal(self) -> bool:
        """Whether the image may end the scan early."""
        return bool(self.stop_at_psnr_db or self.stop_when_steady or self.stop_when_decoded)

    @model_validator(mode="after")
    def _order_suits_the_scan(self) -> Self:
        if self.motion == "continuous" and self.order not in ("auto", "progressive"):
            raise ValueError(f"a continuous scan sweeps lines in an order of its own, so it cannot be {self.order}")
        if self.sweep_mm_s and (self.motion == "step" or self.order not in ("auto", "progressive")):
            raise ValueError("a speed is for a continuous scan, and this one stops at each position")
        if self.region and self.order == "adaptive-sequential":
            raise ValueError("a raster scan cannot choose its positions one by one; use the order adaptive")
        if self.largest_gap_mm and not (
            self.region and self.order in ("auto", "adaptive") and self.motion != "continuous" and not self.sweep_mm_s
        ):
            raise ValueError("a largest gap is for an adaptive raster scan, which stops at each position")
        if self.series and self.series.setting in self.settings:
            raise ValueError(f"{self.series.setting} cannot be both varied and fixed")
        return self
