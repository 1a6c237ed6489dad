"""The recipe's reasons to end a scan before its plan does."""

from maskraster.app.acquisition.live import Progress
from maskraster.app.imaging.picture import Picture
from maskraster.config.recipe import Recipe
from maskraster.recon.reconstruction import CAUTION_DB
from maskraster.recon.validation.convergence import no_longer_improves

_READINGS_TO_STOP = 40
"""Before so many, an error estimate is too rough to act on."""


def goal_reached(recipe: Recipe, picture: Picture, history: list[Progress]) -> str | None:
    result = picture.reconstruction
    if recipe.stop_when_decoded and result.text is not None:
        return "The code was read."
    if history[-1].readings < _READINGS_TO_STOP or result.findings:
        return None
    if recipe.stop_at_psnr_db:
        # Over the last tenth of the readings, so that one lucky estimate ends nothing.
        since = max((p.readings for p in history if p.readings <= 0.9 * history[-1].readings), default=0)
        least_db = min(point.psnr_db for point in history if point.readings >= since) - CAUTION_DB
        if least_db >= recipe.stop_at_psnr_db:
            return f"The image reached at least {least_db:.1f} dB, and an estimated {result.psnr_db:.1f} dB."
    if recipe.stop_when_steady and no_longer_improves([(point.readings, point.psnr_db) for point in history]):
        return "The image no longer improves."
    return None
