"""Two-level scenes, and problems whose noise and drift are known exactly."""

import numpy as np
from scipy import ndimage

from maskraster.recon.orders import plan_positions
from maskraster.recon.plates import make_plate
from maskraster.recon.problem import Problem
from maskraster.recon.sensing import PlateSensing

PLATE = make_plate(41)
SHAPE = PLATE.shape


def bits(seed=0, share=0.5, shape=SHAPE):
    return np.where(np.random.default_rng(seed).random(shape) < share, 0.8, 0.3)


def smooth(seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(SHAPE), 3)


def blobs(seed=0):
    return np.where(smooth(seed) > 0.04, 0.8, 0.3)


def positions(share, shape=SHAPE):
    """The default order, without its revisits."""
    return np.unique(plan_positions(shape, round(share * shape[0] * shape[1])), axis=0)


def on_plate(share, plate=PLATE):
    return PlateSensing.settled(plate, positions(share, plate.shape))


def problem_of(scene, sensing, snr_db=40):
    clean = sensing.forward((scene - scene.mean()) / scene.std())
    noise_std = clean.std() * 10 ** (-snr_db / 20)
    values = np.random.default_rng(1).normal(clean, noise_std)
    steady = np.zeros((sensing.count, 0))
    return Problem(sensing, values, np.full(sensing.count, noise_std**2), steady, scene.mean(), scene.std())


def error(estimate, scene):
    """The mean square error against the scene's variance."""
    return np.mean((estimate.image - (scene - scene.mean()) / scene.std()) ** 2)
