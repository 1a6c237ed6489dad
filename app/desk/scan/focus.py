"""Which part of a complex image the console shows, and where the operator has put its focus."""

from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, Any, Protocol

from maskraster.config.model import changed
from maskraster.config.waves import WaveSetup

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture

_LEAST_REACH_MM = 40


class Focusable(Protocol):
    waves: WaveSetup | None
    """In the place of the scan's own. Setting it makes the image anew."""


@dataclass
class FocusControl:
    part: str | None = None
    held_mm: float | None = None
    """Where the slider is being held."""

    def shown(self, picture: Picture, subject: Focusable | None) -> Picture:
        """Until the image has been made anew for another gap, a sketch takes its place."""
        from maskraster.app.imaging.field_picture import FieldPicture

        if not isinstance(picture, FieldPicture):
            return picture
        gap_mm = self.wanted_mm(subject)
        return (picture if gap_mm is None else picture.sketched_at(gap_mm)).showing(self.part)

    def wanted_mm(self, subject: Focusable | None) -> float | None:
        """None unless the operator has set the gap."""
        chosen = subject.waves.gap_mm if subject and subject.waves else None
        return self.held_mm if self.held_mm is not None or chosen == "auto" else chosen

    def set(self, subject: Focusable, picture: Picture, **settings: Any) -> None:
        """Changes fields of `WaveSetup`. Raises `UserError` for a wrong one."""
        self.held_mm = None
        subject.waves = changed(subject.waves or picture.dataset.waves, "The waves", **settings)


def slider_span_mm(picture: Picture) -> tuple[float, float]:
    """Twice as far as the picture's gap. A spectrometer's focus may lie on either side of the sample."""
    reach = max(_LEAST_REACH_MM, 20 * ceil(abs(picture.gap_mm or 0) / 10))
    return -reach * picture.dataset.has_traces, reach
