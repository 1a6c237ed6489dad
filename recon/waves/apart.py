"""X and Y as two real images: under a focused spot, or where no gap is known."""

from dataclasses import replace

import numpy as np

from maskraster.recon.diagnosis import diagnosed_alike
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.preview import Memory
from maskraster.recon.waves.field import Field, Focus, Waves
from maskraster.recon.waves.parts import apart
from maskraster.recon.waves.phase import signal_phase, turned
from maskraster.recon.waves.refocus import refocused, sharpest, subpixel_variance


def solved_apart(measurements: Measurements, method: str, live: bool, memory: Memory | None) -> Field:
    """The field where the readings were taken. They are first turned so that X holds most of the signal."""
    angle = signal_phase(measurements.values)
    along, across = apart(turned(measurements, angle))
    first = reconstruct(along, method, live=live, memory=memory and memory.components[0])
    second = reconstruct(diagnosed_alike(across, first), method, live=live, memory=memory and memory.components[1])
    both, axis = (first, second), np.exp(1j * angle)
    image = axis * (first.image + 1j * second.image)
    variances = np.array(
        [np.square(each.error_rms if each.std is None else each.std) + 0 * each.image for each in both]
    )
    error = float(np.hypot(first.error_rms, second.error_rms))
    shares = {
        name: sum(each.error_shares[name] * each.error_rms**2 for each in both) / error**2
        for name in first.error_shares
    }
    whole = replace(
        first,
        image=np.abs(image),
        std=np.sqrt(variances.sum(axis=0)),
        error_rms=error,
        psnr_db=max(0, *(each.psnr_db + 20 * float(np.log10(each.error_rms / error)) for each in both)),
        error_shares=shares,
        probability=None,
    )
    return Field(image, variances, axis, whole, along)


def moved_back(field: Field, waves: Waves, checks: bool) -> Field:
    """The same field at the sample. With `checks` the gap is looked for even if it is given."""
    image, gap_mm, sense, focus = field.image, waves.gap_mm or 0.0, waves.sense, None
    if checks or waves.gap_mm is None:
        found = sharpest([image if sense > 0 else image.conj()], [waves])
        # Conjugate readings come into focus at the negative gap.
        sense *= -1 if found.trusted_mm < 0 and found.contradicts(gap_mm, waves.depth_of_focus_mm) else 1
        focus = Focus(abs(found.gap_mm), found.error_mm, sense)
        gap_mm = max(sense * waves.sense * found.trusted_mm, 0.0) if waves.gap_mm is None else gap_mm
    image, axis = (image, field.axis) if sense > 0 else (image.conj(), field.axis.conjugate())
    used = replace(waves, gap_mm=gap_mm, sense=sense)
    findings = focus.findings(waves.gap_mm, waves.depth_of_focus_mm) if focus else ()
    moved = refocused(image, waves, gap_mm)
    # Light that left the scanned area is missed. Another guess at it shows how much, and where.
    doubt = np.abs(refocused(image, waves, gap_mm, "symmetric") - moved) ** 2 + subpixel_variance(moved, waves, gap_mm)
    if focus and (findings or waves.gap_mm is None):
        other_mm = focus.gap_mm + focus.error_mm if waves.gap_mm is None else focus.gap_mm
        doubt += (blur := np.abs(refocused(image, waves, other_mm) - moved) ** 2)
        # A given gap is wrong only if that costs the image more than its noise does.
        findings = findings if waves.gap_mm is None or blur.mean() > field.whole.error_rms**2 else ()
    # A gap spreads each pixel's error over its neighbours and over both parts.
    variances = np.full_like(field.variances, field.variances.mean()) if gap_mm else field.variances
    whole = replace(field.whole, image=np.abs(moved), std=np.sqrt(variances.sum(axis=0)))
    field = replace(field, image=moved, axis=axis, variances=variances, whole=whole, waves=used, focus=focus)
    return field.with_doubt(doubt, findings)
