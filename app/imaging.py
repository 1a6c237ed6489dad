"""From readings to the picture that console, command line and scripts all show."""

from maskraster.app.dataset import Dataset
from maskraster.app.picture import Picture
from maskraster.config.errors import UserError
from maskraster.recon.pipeline import METHODS, reconstruct


def require_method(method: str) -> None:
    if method not in METHODS:
        raise UserError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")


def picture_of(dataset: Dataset, method: str = "auto", live: bool = False) -> Picture:
    """With `live`, a quick preview instead of the final image."""
    return Picture.of(dataset, reconstruct(dataset.measurements, method, live=live))
