"""Traces straight from the sample's physics, without the instruments."""

import numpy as np
from scipy.ndimage import gaussian_filter

from maskraster.config.tds import TdsBench
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.plates import make_plate
from maskraster.recon.sensing import PlateSensing, SpotSensing
from maskraster.simulators.tds.sample import LayeredSample

PLATE = make_plate(17)
DELAYS_PS = 858 + 0.05 * np.arange(600)
SURFACE_PS, PATTERN_PS = (863.5, 866.5), (872.0, 875.0)
_DOWN, _ACROSS = np.indices(PLATE.shape)
SCENE = gaussian_filter(1.0 * (np.hypot(_DOWN - 5, _ACROSS - 5) < 3.5) + ((abs(_ACROSS - 13) < 2) & (_DOWN > 6)), 0.5)


def cube(scene=SCENE, **bench):
    """Each pixel's trace, and the sample."""
    sample = LayeredSample(TdsBench(**bench), scene)
    return sample.cube(DELAYS_PS), sample


def delayed(traces, late_ps):
    padded = np.pad(traces, [(0, 0)] * (traces.ndim - 1) + [(100, 100)], "linear_ramp")
    phases = np.exp(-2j * np.pi * np.fft.rfftfreq(padded.shape[-1], 0.05) * np.asarray(late_ps)[..., None])
    return np.fft.irfft(np.fft.rfft(padded) * phases)[..., 100:-100]


def through_mask(truth, count=160, gains=1.0, late_ps=0.0):
    """Measurements of traces, and their time axis."""
    plate = make_plate(len(truth))
    sensing = PlateSensing.settled(plate, plan_positions(plate.shape, count))
    traces = sensing.matrix() @ truth.reshape(plate.pixels, -1)
    return _noisy(sensing, delayed(traces, late_ps) * np.reshape(gains, (-1, 1)), 0.05 * plate.pixels)


def under_spot(truth, count=None):
    positions = plan_positions(PLATE.shape, count) if count else np.argwhere(np.ones(PLATE.shape))
    return _noisy(SpotSensing.settled(PLATE.shape, positions), truth[tuple(positions.T)], 0.1)


def psnr(image, truth):
    return 20 * np.log10(np.ptp(truth) / np.sqrt(np.mean((image - truth) ** 2)))


def likeness(image, other=SCENE):
    return np.corrcoef(image.ravel(), other.ravel())[0, 1]


def _noisy(sensing, traces, noise):
    traces = np.random.default_rng(5).normal(traces, noise)
    return Measurements(sensing, traces), DELAYS_PS
