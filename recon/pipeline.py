"""From raw readings to a reconstruction, by any method."""

import numpy as np

from maskraster.recon import auto
from maskraster.recon.diagnosis import NO_IMAGE, diagnose
from maskraster.recon.measurements import Measurements
from maskraster.recon.methods import METHODS, check_method
from maskraster.recon.preparation import Prepared, prepare
from maskraster.recon.preview import Memory
from maskraster.recon.problem import Estimate
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.threads import one_blas_thread
from maskraster.recon.trials import Trial
from maskraster.recon.uncertainty import WIDENING, error_map, unseen_contrast

__all__ = ["METHODS", "Memory", "reconstruct"]


@one_blas_thread()
def reconstruct(
    measurements: Measurements, method: str = "auto", *, live: bool = False, memory: Memory | None = None
) -> Reconstruction:
    """With `live`, a quick preview. Previews that share a `memory` are quicker, steadier and better at judging
    their error; a final image depends on its readings alone.
    """
    check_method(method)
    memory = (memory or Memory()) if live else None
    prepared = memory.prepare(measurements, method) if memory else prepare(measurements)
    now = Trial(prepared.problem)
    findings = memory.diagnose(measurements, prepared, now) if memory else diagnose(measurements, prepared, now)
    is_noise = any(finding.kind in NO_IMAGE for finding in findings)
    if not (live or is_noise) and method in ("auto", "learned", "bayes") and _noise_is_a_guess(prepared):
        factor = auto.noise_factor(prepared.problem, auto.GREY_METHODS[0] if method == "auto" else method)
        prepared = prepared.noisier(factor)
        now = Trial(prepared.problem)
    problem = prepared.problem
    if method == "auto" and is_noise:
        outcome = auto.Outcome(Estimate(np.zeros(problem.sensing.shape)), {"flat": 1.0}, None)
    elif memory:
        outcome = memory.preview(prepared, now)
    else:
        outcome = auto.by_best_blend(problem) if method == "auto" else auto.by_method(problem, method)

    estimate = outcome.estimate
    basis, factor = memory.recent(now) if memory else (now, 1.0)
    std = problem.scale * (unseen_contrast(prepared) if is_noise else error_map(outcome, basis, factor))
    error_rms = float(np.sqrt(np.mean(std**2)))
    # A prior would draw shapes from noise that only happens to look like a signal.
    contrast = problem.scale * estimate.image * (1 if method == "direct" else prepared.chance_of_signal)
    return Reconstruction(
        image=problem.level + contrast,
        method=auto.name_of(outcome.blend),
        std=WIDENING * std,
        noise_std=prepared.noise_std,
        snr_db=prepared.snr_db,
        error_rms=error_rms,
        psnr_db=0.0 if is_noise else float(20 * np.log10(max(np.ptp(contrast) / error_rms, 1))),
        noise_measured=prepared.repeats > 0,
        drift=prepared.drift,
        rejected=prepared.rejected,
        probability=estimate.probability,
        text=estimate.text,
        findings=findings,
        weights_version=_weights_version() if "learned" in outcome.blend else None,
    )


def _noise_is_a_guess(prepared: Prepared) -> bool:
    sensing = prepared.problem.sensing
    return prepared.repeats < 2 and 60 <= sensing.count < sensing.pixels


def _weights_version() -> str:
    from maskraster.recon.learned.solver import weights_version  # loads the network's runtime

    return weights_version()
