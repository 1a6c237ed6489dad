"""What takes the image's place on the screen: its layers, or the reason why there is none."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from maskraster.app.desk.scan.layers import IN_PLACE, Layer, layers_of
from maskraster.app.desk.scan.review import Review
from maskraster.app.desk.scan.viewed_scan import ViewedScan

if TYPE_CHECKING:
    from maskraster.app.imaging.picture import Picture


@dataclass(frozen=True)
class Display:
    layers: dict[str, Layer] = field(default_factory=dict)
    headline: str = ""
    """Set where there are no layers."""
    remark: str = ""
    shows_route: bool = False
    can_correct: bool = False

    @classmethod
    def of(cls, viewed: ViewedScan, picture: Picture | None, failure: str | None) -> Display:
        subject = viewed.subject
        if picture:
            result = picture.reconstruction
            causes = [finding.message for finding in result.findings]
            correctable = any(finding.correctable for finding in result.findings)
            can_correct = correctable and isinstance(subject, Review) and not subject.corrected
            remark = "\n\n".join(filter(None, [*causes, failure, picture.withheld]))
            other = viewed.other.picture if viewed.other else None
            in_place = {IN_PLACE: Layer.of(viewed.placed)} if viewed.placed else {}
            return cls(layers_of(picture, other, viewed.levels) | in_place, remark=remark, can_correct=can_correct)
        if failure:
            return cls({}, "There is no image", failure)
        if subject:
            return cls({}, "Reconstructing…" if isinstance(subject, Review) else "Waiting for the first readings")
        return cls(
            {}, "Press Start to scan", "The stage will take this path. The image appears here.", shows_route=True
        )
