"""From raw readings to a reconstruction, by any method."""

import numpy as np

from maskraster.recon import auto
from maskraster.recon.measurements import Measurements
from maskraster.recon.methods import METHODS, check_method
from maskraster.recon.preparation import prepare
from maskraster.recon.preview import Memory
from maskraster.recon.problem import Estimate
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.trials import Trial
from maskraster.recon.uncertainty import error_map

__all__ = ["METHODS", "Memory", "reconstruct"]


def reconstruct(
    measurements: Measurements, method: str = "auto", *, live: bool = False, memory: Memory | None = None
) -> Reconstruction:
    """With `live`, a quick preview. Previews that share a `memory` are quicker, steadier and better at judging
    their error; a final image depends on its readings alone.
    """
    check_method(method)
    memory = (memory or Memory()) if live else None
    prepared = memory.prepare(measurements, method) if memory else prepare(measurements)
    problem = prepared.problem
    now = Trial(problem)
    if method == "auto" and not prepared.has_signal:
        outcome = auto.Outcome(Estimate(np.zeros(problem.sensing.shape)), {"wiener": 1.0}, None)
    elif memory:
        outcome = memory.preview(prepared, now)
    else:
        outcome = auto.by_best_blend(problem) if method == "auto" else auto.by_method(problem, method)

    estimate = outcome.estimate
    std = problem.scale * error_map(outcome, now)
    error_rms = float(np.sqrt(np.mean(std**2)))
    contrast = problem.scale * np.ptp(estimate.image) * prepared.has_signal
    return Reconstruction(
        image=problem.level + problem.scale * estimate.image,
        method=auto.name_of(outcome.blend),
        std=std,
        noise_std=prepared.noise_std,
        snr_db=prepared.snr_db,
        error_rms=error_rms,
        psnr_db=float(20 * np.log10(max(contrast / error_rms, 1))),
        noise_measured=prepared.repeats > 0,
        drift=prepared.drift,
        rejected=prepared.rejected,
        probability=estimate.probability,
        text=estimate.text,
    )
