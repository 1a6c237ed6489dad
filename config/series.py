"""A rig's further settings, such as a source's frequency, and a series of scans that steps through one."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from maskraster.config.model import Model
from maskraster.config.typed import MAX_LISTED, Name, Numbers, Seconds, Text, Wait

_USUAL_TOLERANCE = 1e-3
"""Of the range between the limits."""


class SettingLimits(Model):
    """What every further setting states, whichever instrument carries it out."""

    lowest: float
    highest: float
    unit: Annotated[Text, Field(max_length=20)] = ""
    settling_s: Wait = 0.0
    """How long the read-back must stay within the tolerance, or else how long to wait after the command."""
    tolerance: PositiveFloat | None = None
    """How far the read-back may be from the value. Left out, a thousandth of the range between the limits."""
    timeout_s: Seconds = 1800.0
    """How long the read-back may take to get there."""

    @property
    def leeway(self) -> float:
        return self.tolerance or _USUAL_TOLERANCE * (self.highest - self.lowest)

    def shown(self, value: float) -> str:
        return f"{value:.7g} {self.unit}".strip()

    @model_validator(mode="after")
    def _limits_rise(self) -> Self:
        if self.lowest >= self.highest:
            raise ValueError("lowest should be below highest")
        return self


class Series(Model):
    setting: Name | None = None
    """The further setting that is stepped. Left out, the scans only repeat."""
    values: Numbers = ()
    """In the order in which they are taken."""
    repeats: Annotated[int, Field(ge=1)] = 1
    """Scans at each value, one after another."""
    interval_s: Seconds | None = None
    """From the start of one scan to the start of the next, unless a scan takes longer."""

    @property
    def count(self) -> int:
        return max(len(self.values), 1) * self.repeats

    def settings_of(self, number: int) -> dict[str, float]:
        """For the scan of this number, counted from 1."""
        return {self.setting: self.values[(number - 1) // self.repeats]} if self.setting else {}

    @model_validator(mode="after")
    def _has_scans(self) -> Self:
        if bool(self.setting) != bool(self.values):
            raise ValueError("give a setting together with its values")
        if self.interval_s and self.count == 1:
            raise ValueError("an interval needs several scans, so give repeats or values")
        if self.count > MAX_LISTED:
            raise ValueError(f"it has {self.count:,} scans, past the limit of {MAX_LISTED:,}")
        return self
