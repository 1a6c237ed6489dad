"""From readings of X + iY to a complex image."""

from dataclasses import replace

import numpy as np

from maskraster.recon.arrays import InputError
from maskraster.recon.measurements import Measurements
from maskraster.recon.preview import Memory
from maskraster.recon.solvers import solver_named
from maskraster.recon.threads import one_blas_thread
from maskraster.recon.waves.across_gap import can_be_surveyed, final_field, preview_field
from maskraster.recon.waves.apart import moved_back, solved_apart
from maskraster.recon.waves.field import Field, Waves


@one_blas_thread()
def reconstruct_field(
    measurements: Measurements,
    waves: Waves | None = None,
    method: str = "auto",
    *,
    live: bool = False,
    memory: Memory | None = None,
) -> Field:
    """Make a complex image from readings of X + iY, with its error.

    Parameters
    ----------
    measurements
        Their forward model is that of the plate or the spot alone, without the gap.
    waves
        Left out, the image is the field where the readings were taken. A final image checks a gap that is given.
    method, live, memory
        As for `reconstruct`.

    Returns
    -------
    The field at the sample, in the units of the readings' equation.

    Raises
    ------
    InputError
        If the readings have no Y, or as for `reconstruct`.
    DivergedError
        If a method chosen by name finds no image that explains the readings.
    """
    solver, values, sensing = solver_named(method), measurements.values, measurements.sensing
    if values.ndim > 1 or not np.iscomplexobj(values):
        raise InputError("Refocusing needs X and Y of every reading, and these readings have no Y (quadrature).")
    if waves is None:
        return solved_apart(measurements, method, live, memory).referred(None)
    if waves.gap_mm is not None and waves.gap_mm < 0:  # conjugate readings come into focus at the negative gap
        waves = replace(waves, gap_mm=-waves.gap_mm, sense=-waves.sense)
    if not can_be_surveyed(measurements):
        field = moved_back(
            solved_apart(measurements, method, live, memory), replace(waves, gap_mm=waves.gap_mm or 0), False
        )
    elif sensing.is_spot:
        field = moved_back(solved_apart(measurements, method, live, memory), waves, checks=not live)
    elif live:
        field = preview_field(measurements, waves, solver, memory or Memory())
    else:
        field = final_field(measurements, waves, solver)
    return field.referred(waves.phase_zero_deg)
