"""Pictures and spectra against those of a reference scan: a mirror, or the open beam."""

from dataclasses import replace

import numpy as np

from maskraster.recon.arrays import Floats, InputError
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.tds.cube import FieldCube
from maskraster.recon.tds.quantities import Span, spectra, strongest_echo_ps
from maskraster.recon.tds.traces import step_of

_DIMMEST = 0.05
"""Where the reference is weaker than this share of its peak, as at the beam's edge, a ratio would be all noise."""


def matching_gate(sample: FieldCube, reference: FieldCube, gate_ps: Span) -> Span:
    """The gate that lies around the reference's pulse as this one does around the sample's echo."""
    lag_ps = _lag_ps(sample, reference, gate_ps)
    return gate_ps[0] - lag_ps, gate_ps[1] - lag_ps


def divided(solved: Reconstruction, reference: Floats) -> Reconstruction:
    if not reference.any():
        raise InputError("The reference scan has no signal in this gate and band. Choose another.")
    return mapped(solved, 1 / np.maximum(reference, _DIMMEST * reference.max()), 0.0)


def mapped(solved: Reconstruction, scale: Floats | float, zero: Floats | float) -> Reconstruction:
    """(image - zero) · scale, with its uncertainty."""
    return replace(
        solved,
        image=(solved.image - zero) * scale,
        std=None if solved.std is None else solved.std * np.abs(scale),
        error_rms=solved.error_rms * float(np.sqrt(np.mean(np.square(scale)))),
    )


def transfer_function(
    sample: FieldCube, reference: FieldCube, trace: Floats, reference_trace: Floats, gate_ps: Span
) -> tuple[Floats, np.ndarray]:
    """Frequencies, and a trace's gated spectrum over the reference's. The phase holds the delay between the two."""
    lag_ps = _lag_ps(sample, reference, gate_ps)
    moved = np.interp(sample.delays_ps - lag_ps, reference.delays_ps, reference_trace, left=0, right=0)
    thz, (above, below) = spectra(np.array([trace, moved]), sample.delays_ps, gate_ps)
    ratio = np.divide(above, below, out=np.zeros_like(above), where=below != 0)
    return thz, ratio * np.exp(-2j * np.pi * thz * lag_ps)


def _lag_ps(sample: FieldCube, reference: FieldCube, gate_ps: Span) -> float:
    """From the reference's pulse to the sample's echo, such that samples fall on samples."""
    echo_ps = strongest_echo_ps(sample.typical, sample.delays_ps, gate_ps)
    pulse_ps = strongest_echo_ps(reference.typical, reference.delays_ps, reference.window_ps)
    start_ps, step_ps = float(sample.delays_ps[0] - reference.delays_ps[0]), step_of(sample.delays_ps)
    return start_ps + step_ps * round((echo_ps - pulse_ps - start_ps) / step_ps)
