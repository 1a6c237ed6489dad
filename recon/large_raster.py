"""The image of a large raster, in time and memory that are proportional to its pixels.

Each reading belongs to one pixel, so nothing need be solved as a whole. Revisits give the drift and the noise, a
spline fills the gaps, a prior improves on it tile by tile, and held-out pixels tell the error.
"""

from dataclasses import replace

import numpy as np

from maskraster.recon.arrays import Bools, Floats, Ints
from maskraster.recon.diagnosis import READINGS_TO_DIAGNOSE, diagnose_large_raster, no_signal
from maskraster.recon.diagnosis.neighbours import nearest_pixels
from maskraster.recon.limits import check_readings
from maskraster.recon.measurements import Measurements
from maskraster.recon.preprocessing.drift import USUAL_GAIN_DRIFT
from maskraster.recon.preprocessing.placement import squared_slopes
from maskraster.recon.preprocessing.preparation import rounding_variance
from maskraster.recon.preprocessing.revisited import from_revisits
from maskraster.recon.problem import Problem
from maskraster.recon.reconstruction import Reconstruction
from maskraster.recon.solvers import INTERPOLATED, LEARNED, MEASURED, Solver, require_suited
from maskraster.recon.solvers.bayes import neighbourhood_mean
from maskraster.recon.solvers.interpolation import interpolated
from maskraster.recon.solvers.measured import COMPLETE, measured_image
from maskraster.recon.solvers.tiles import ReadPixels, solved_in_tiles, tiles_of
from maskraster.recon.two_level.qr.text import text_in
from maskraster.recon.validation.gaps import HeldOut
from maskraster.recon.validation.selection import LEAST_SHARE, name_of
from maskraster.recon.validation.uncertainty import WIDENING, spike_variances

_LIKE_NOISE = 0.3
"""Revisits may understate the noise variance by so much."""
_STAGE_ERROR = 0.0005
"""Of the distance travelled, in scale and squareness: 50 µm in 100 mm, as a usual lead screw has."""
_TRIED_TILES = 8
_UNMIXING_STEPS = 20


def reconstruct_large(measurements: Measurements, solver: Solver, live: bool) -> Reconstruction:
    """As `pipeline.reconstruct`. A preview is always the measured or the interpolated image."""
    sensing = measurements.sensing
    check_readings(sensing.shape, len(measurements), raster=True)
    require_suited(solver, sensing.shape)
    pixels = nearest_pixels(measurements)
    revisited = from_revisits(measurements, pixels)
    kept, values = np.flatnonzero(~revisited.spikes), measurements.values - revisited.drift
    visits = np.bincount(pixels[kept], minlength=sensing.pixels).reshape(sensing.shape)
    known, visits = visits > 0, np.maximum(visits, 1)
    trial = HeldOut(interpolated(_sums(values[kept], pixels[kept], known) / visits, known), known)
    noise_std = trial.noise_ceiling if revisited.noise_std is None else revisited.noise_std
    sample = measurements.values[:: len(values) // 20_000 + 1]
    least = max(rounding_variance(sample), (1e-13 * np.abs(sample).max()) ** 2, 1e-200)
    noise_std = max(noise_std, least**0.5)
    noise = noise_std**2 / visits
    if not sensing.is_settled:
        trial, noise = _allowing_for_motion(replace(measurements, values=values), kept, trial, noise, live)

    image, doubt = trial.image, spike_variances(trial.image, known & (visits < 3), noise_std, revisited.spike_share)
    unread = trial.gap_variance(float(noise[known].mean()))
    is_complete = known.mean() >= COMPLETE
    blend = {MEASURED if is_complete else INTERPOLATED: 1.0}
    if not live and solver.has_prior and not (solver.chooses and is_complete):
        prior = LEARNED if solver.chooses else solver
        image, share, noise, unread = _by_prior(prior, solver.chooses, trial, noise, unread)
        blend = {each: part for each, part in {prior: share, INTERPOLATED: 1 - share}.items() if part}

    findings, harm = diagnose_large_raster(measurements, pixels)
    terms = {
        "noise": noise + doubt,
        "unread": unread,
        # What drifts may be the gain, which no revisit of one pixel tells from an offset.
        "drift": np.full(1, revisited.drift_variance + USUAL_GAIN_DRIFT**2 * image.var()),
        "placement": _of_placement(image, noise, measurements.placement_cells, harm),
    }
    variances = sum(terms.values(), np.zeros(sensing.shape))
    error_rms, contrast = float(np.sqrt(variances.mean())), _contrast(trial.image, known, noise_std)
    snr = max(values[kept].var() / noise_std**2 - 1, 1e-3)
    if not (findings or contrast) and snr < _LIKE_NOISE and len(measurements) >= READINGS_TO_DIAGNOSE:
        findings = (no_signal(measurements, repeated=revisited.noise_std is not None),)
    return Reconstruction(
        image=image,
        method=name_of(dict(sorted(blend.items(), key=lambda entry: -entry[1]))),
        std=WIDENING * np.sqrt(variances),
        noise_std=noise_std,
        snr_db=float(10 * np.log10(snr)),
        error_rms=error_rms,
        psnr_db=float(20 * np.log10(max(contrast / error_rms, 1))),
        noise_measured=revisited.noise_std is not None,
        drift=revisited.drift,
        rejected=revisited.spikes,
        text=text_in(image),
        findings=findings,
        weights_version=next(filter(None, map(Solver.weights_version, blend)), None),
        error_shares={name: float(term.mean() / error_rms**2) for name, term in terms.items()},
    )


def _sums(values: Floats, pixels: Ints, like: Bools) -> Floats:
    return np.bincount(pixels, values, like.size).reshape(like.shape)


def _allowing_for_motion(
    measurements: Measurements, kept: Ints, trial: HeldOut, noise: Floats, live: bool
) -> tuple[HeldOut, Floats]:
    """Readings that mix pixels. The final image undoes the mixing, and a preview counts it as noise."""
    known, image = trial.known, trial.image
    readings = measurements if len(kept) == len(measurements) else measurements.take(kept)
    sensing, variance = readings.sensing, float(noise.max())
    if live:
        excess = np.mean((sensing.forward(image) - readings.values) ** 2)
        return trial, noise + excess * (slopes := squared_slopes(image)) / (slopes.mean() or 1)
    level, scale = float(image.mean()), float(np.sqrt(image.var() + variance))
    noises = np.full(sensing.count, variance / scale**2)
    problem = Problem(sensing, (readings.values - level) / scale, noises, np.zeros((sensing.count, 0)), level, scale)
    errors = np.sqrt(noises[0]) * np.random.default_rng(1).standard_normal((1, *sensing.shape))
    estimate = measured_image(problem, (image - level) / scale, errors, steps=_UNMIXING_STEPS)
    assert estimate.std is not None
    growth = scale**2 * np.mean(estimate.std[known] ** 2) / noise[known].mean()
    return HeldOut(interpolated(problem.in_own_units(estimate.image), known), known), growth * noise


def _by_prior(
    prior: Solver, may_blend: bool, trial: HeldOut, noise: Floats, unread: Floats
) -> tuple[Floats, float, Floats, Floats]:
    """The image, the prior's share in it, and its squared errors from noise and from gaps.

    The prior is tried against the spline on the tiles in which that misses most.
    """
    tiles, misses = tiles_of(trial.rest), (trial.image - trial.from_the_rest) * trial.held
    hardest = sorted(tiles, key=lambda tile: -np.sum(misses[tile] ** 2))[:_TRIED_TILES]
    tried = np.zeros(misses.shape, bool)
    for tile in hardest:
        tried[tile] = trial.held[tile]
    changes = solved_in_tiles(prior, ReadPixels(trial.from_the_rest, trial.rest, noise), hardest) - trial.from_the_rest
    misses, changes, share = misses[tried], changes[tried], 1.0
    if may_blend:
        share = float(np.clip(misses @ changes / (changes @ changes or 1), 0, 1))
        share = 0.0 if share < LEAST_SHARE else 1.0 if share > 1 - LEAST_SHARE else share
    if not (share and tried.any()):
        return trial.image, 0.0, noise, unread
    change = share * (solved_in_tiles(prior, ReadPixels(trial.image, trial.known, noise), tiles) - trial.image)
    own = noise[tried].mean()
    linear, sharp = (max(np.mean(each**2) - own, 0.1 * own) for each in (misses, misses - share * changes))
    ratio = float(sharp / linear)
    # A lead over the spline holds only near the readings.
    return trial.image + change, share, noise * min(ratio, 1), unread * np.where(trial.is_near, ratio, max(ratio, 1))


def _of_placement(image: Floats, noise: Floats, placement_cells: float, harm: float) -> Floats:
    """A misplaced reading errs by the sample's slope. `harm` is the mean squared error from a lag."""
    down, across = np.arange(image.shape[0])[:, None], np.arange(image.shape[1])
    slopes = np.maximum(neighbourhood_mean(squared_slopes(image)) - 4 * noise.max(), 0)
    return (placement_cells**2 + _STAGE_ERROR**2 * (down**2 + across**2) + harm / (slopes.mean() or 1)) * slopes


def _contrast(image: Floats, known: Bools, noise_std: float) -> float:
    """The image's range beyond what noise alone reaches in so many pixels, at the scale where that is largest."""
    reach, contrast = (np.sqrt(2 * np.log(known.sum() + 1)) + 0.5) * noise_std, 0.0
    for side in (1, 4, 16):
        padding = [(0, -length % side) for length in known.shape]
        blocks: list[np.ndarray] = [np.pad(image * known, padding), np.pad(known, padding)]
        sums, counts = (each.reshape(each.shape[0] // side, side, -1, side).sum(axis=(1, 3)) for each in blocks)
        means, doubts = sums[counts > 0] / counts[counts > 0], reach / np.sqrt(counts[counts > 0])
        contrast = max(contrast, float(np.max(means - doubts) - np.min(means + doubts)))
    return contrast
