"""From raw readings to a reconstruction, by any method."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from maskraster.recon.diagnosis import Diagnosis, diagnose, lack_of_signal
from maskraster.recon.large_raster import reconstruct_large
from maskraster.recon.limits import is_large
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.beam import Beam
from maskraster.recon.preprocessing.faint_spikes import without_faint_spikes
from maskraster.recon.preprocessing.preparation import Prepared, prepare
from maskraster.recon.preprocessing.stray_light import can_show_lines, without_stray_light
from maskraster.recon.preview import Memory
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.solvers import LEARNED, METHODS, Solver, solver_named
from maskraster.recon.solvers.measured import is_complete_raster
from maskraster.recon.threads import one_blas_thread
from maskraster.recon.validation import selection
from maskraster.recon.validation.folds import Fold
from maskraster.recon.validation.uncertainty import WIDENING, error_budget, range_clear_of_noise

__all__ = ["METHODS", "Memory", "reconstruct"]


@one_blas_thread()
def reconstruct(
    measurements: Measurements,
    method: str = "auto",
    *,
    live: bool = False,
    memory: Memory | None = None,
    beam: Beam | None = None,
) -> Reconstruction:
    """Make an image from readings, with its error and with any reason why the readings do not fit.

    Parameters
    ----------
    measurements
        The readings, and how each was sensed.
    method
        One of `METHODS`.
    live
        Asks for a quick preview. A final image depends on its readings alone.
    memory
        Previews that share one are quicker, steadier and better at judging their error.
    beam
        Where a calibration has measured it. It makes a final image through a plate better, and keeps its units.

    Returns
    -------
    The image in the units of the readings' equation. A finding never takes its place.

    Raises
    ------
    InputError
        If there is no such method, or the readings are none or too many.
    DivergedError
        If a method chosen by name finds no image that explains the readings.
    """
    solver, readings = solver_named(method), measurements.as_real()
    if is_large(readings.sensing.shape) and readings.sensing.is_spot:
        return reconstruct_large(readings, solver, live)
    return (
        _preview(readings, solver, memory or Memory())
        if live
        else _final(readings, solver, beam if solver.has_prior else None)
    )


def _final(measurements: Measurements, solver: Solver, beam: Beam | None) -> Reconstruction:
    prepared = prepare(measurements)
    now = Fold(prepared.problem)
    diagnosis = diagnose(prepared, now)
    if diagnosis.realignment:
        prepared = prepare(diagnosis.realignment.applied(measurements))
    sensing = prepared.problem.sensing
    if solver.has_prior and can_show_lines(sensing):
        prepared = without_faint_spikes(without_stray_light(prepared, now.enter(LEARNED).image), now.enter(LEARNED))
    if beam:
        prepared, lighting = beam.inside(prepared)
    # Unless a prior is chosen, a complete set keeps what may be fine detail. The budget allows for that being noise.
    judge = LEARNED if solver.chooses and sensing.count < sensing.pixels else solver
    if judge.knows_edges and prepared.noise_is_a_guess and sensing.count >= 60:
        prepared = prepared.noisier(selection.noise_factor(prepared.problem, judge))
    now = now if prepared.problem is now.problem else Fold(prepared.problem)
    solved = stated(final_outcome(now, solver), prepared, diagnosis, now, 1.0)
    return beam.lit(solved, prepared.problem.level, lighting) if beam else solved


def final_outcome(now: Fold, solver: Solver) -> selection.Outcome:
    """The image of a problem that needs no more preparing, by this solver or by those that it chooses."""
    if not solver.chooses:
        return selection.by_solver(now.problem, solver)
    if is_complete_raster(now.problem.sensing):
        return selection.as_measured(now)
    return selection.within_reach(selection.by_best_blend(now.problem), now)


def _preview(measurements: Measurements, solver: Solver, memory: Memory) -> Reconstruction:
    prepared, now, diagnosis = memory.advance(measurements, solver)
    if solver.chooses and is_complete_raster(now.problem.sensing):
        return stated(selection.as_measured(now, live=True), prepared, diagnosis, now, 1.0)
    return stated(memory.preview(prepared, now), prepared, diagnosis, *memory.recent(now))


def stated(
    outcome: selection.Outcome, prepared: Prepared, diagnosis: Diagnosis, basis: Fold, factor: float
) -> Reconstruction:
    """The image in its own units, with all that is to be said of it."""
    problem, estimate = prepared.problem, outcome.estimate
    varies = np.ptp(prepared.measurements.values) > 0
    signal_log_odds = max(prepared.signal_log_odds, outcome.signal_log_odds) if varies else -np.inf
    # A prior draws shapes from noise that only happens to look like a signal, so they count by the chance of one.
    chance = float(expit(signal_log_odds)) if outcome.leader.has_prior else 1.0
    terms = error_budget(outcome, prepared, basis, factor)
    terms["noise"] += ((1 - chance) * estimate.image) ** 2
    terms["placement"] += diagnosis.harm**2 / problem.scale**2
    variances = problem.scale**2 * sum(terms.values())
    error_rms = float(np.sqrt(np.mean(variances)))
    contrast = chance * problem.scale * range_clear_of_noise(estimate.image, float(np.sqrt(terms["noise"].mean())))
    return Reconstruction(
        image=problem.in_own_units(chance * estimate.image),
        method=selection.name_of(outcome.blend),
        std=WIDENING * np.sqrt(np.asarray(variances)),
        noise_std=prepared.noise_std,
        snr_db=prepared.snr_db,
        error_rms=error_rms,
        psnr_db=float(20 * np.log10(max(contrast / error_rms, 1))),
        noise_measured=prepared.repeats > 0,
        drift=prepared.drift,
        rejected=prepared.rejected,
        probability=estimate.probability,
        text=estimate.text,
        findings=diagnosis.findings or lack_of_signal(replace(prepared, signal_log_odds=signal_log_odds)),
        weights_version=next(filter(None, map(Solver.weights_version, outcome.blend)), None),
        error_shares={name: float(problem.scale**2 * term.mean() / error_rms**2) for name, term in terms.items()},
        misplacement=diagnosis.realignment.misplacement if diagnosis.realignment else None,
    )
