"""Pictures and spectra against those of a reference scan: a mirror, or the open beam."""

import numpy as np

from maskraster.recon.arrays import Floats, InputError
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.tds.cube import FieldCube, with_image
from maskraster.recon.tds.quantities import Span, spectra, strongest_echo_ps
from maskraster.recon.tds.traces import step_of

_DIMMEST = 0.05
"""Where the reference is weaker than this share of its peak, as at the beam's edge, a ratio would be all noise."""


def matching_gate(sample: FieldCube, reference: FieldCube, gate_ps: Span) -> Span:
    """The gate that lies around the reference's pulse as this one does around the sample's echo."""
    lag_ps = _lag_ps(sample, reference, gate_ps)
    return gate_ps[0] - lag_ps, gate_ps[1] - lag_ps


def divided(solved: Reconstruction, reference: Floats, reference_std: Floats) -> Reconstruction:
    """image / reference, with the uncertainty of both."""
    if not reference.any():
        raise InputError("The reference scan has no signal in this gate and band. Choose another.")
    assert solved.std is not None
    below = np.maximum(reference, _DIMMEST * reference.max())
    ratio = solved.image / below
    return with_image(solved, ratio, np.hypot(solved.std, ratio * reference_std) / below)


def mapped(solved: Reconstruction, scale: float, zero: Floats | float, zero_std: Floats | float = 0) -> Reconstruction:
    """(image - zero) · scale, with the uncertainty of both."""
    assert solved.std is not None
    return with_image(solved, (solved.image - zero) * scale, np.hypot(solved.std, zero_std) * abs(scale))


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
