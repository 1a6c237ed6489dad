"""What a queued scan keeps of its rig, and what it takes from the rig as that is when the scan runs.

It keeps how it measures. Where things are follows the rig: a stale origin, plate or travel limit would move the stage
wrongly, and a stale address would reach nothing, or another instrument.
"""

from typing import Any, Self

from pydantic import NonNegativeFloat, PositiveFloat

from maskraster.app.desk.rig.fields import in_words
from maskraster.config.errors import UserError
from maskraster.config.model import Model, changed, validated
from maskraster.config.rig import Instrument, Rig

_LINK = ("address", "resource", "_port", "baud", "framing", "handshake", "rs232", "visa_library", "reply_timeout_s")
"""A detector's settings that end so say how it is reached, and not how it measures."""


class QueuedSettings(Model):
    simulated: bool
    detector: Instrument
    """Without the settings of its link."""
    stage_settling_s: NonNegativeFloat
    speed_mm_s: PositiveFloat | None
    """None for the controller's own."""

    @classmethod
    def of(cls, rig: Rig) -> Self:
        settings = {
            "simulated": rig.simulated,
            "detector": {name: value for name, value in rig.detector if not name.endswith(_LINK)},
            "stage_settling_s": rig.stage_settling_s,
            "speed_mm_s": rig.stage.settings.get("speed_mm_s"),
        }
        return validated(cls, settings, rig.name)

    def applied_to(self, rig: Rig) -> Rig:
        """Put these settings into a rig.

        Parameters: `rig`, as it is saved now.
        Returns: the rig to scan with. Its stage is no faster than `rig` allows.
        Raises: `UserError` if the rig has another detector by now, or has changed between real and simulated.
        """
        now = self.of(rig)
        for then, since in ((self._kind, now._kind), (self.detector.driver, now.detector.driver)):
            if then != since:
                raise UserError(f"{rig.name} has changed from {then} to {since}. Remove the entry and add it again.")
        link = {name: value for name, value in rig.detector if name.endswith(_LINK)}
        speeds = list(filter(None, (self.speed_mm_s, now.speed_mm_s)))
        return changed(
            rig,
            detector=changed(self.detector, **link),
            stage=changed(rig.stage, speed_mm_s=min(speeds)) if speeds else rig.stage,
            stage_settling_s=self.stage_settling_s,
        )

    def differences(self, rig: Rig) -> list[str]:
        """In words, the settings that a scan would have otherwise than `rig` has them."""
        own, now = (self.of(each)._by_name for each in (self.applied_to(rig), rig))
        return [in_words(name, own.get(name)) for name in own | now if own.get(name) != now.get(name)]

    @property
    def _kind(self) -> str:
        return "simulated" if self.simulated else "real"

    @property
    def _by_name(self) -> dict[str, Any]:
        return self.detector.settings | self.model_dump(exclude={"simulated", "detector"})
