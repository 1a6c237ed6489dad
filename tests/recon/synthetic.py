"""Scenes and readings for the tests of reconstruction."""

import numpy as np

from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.plates import make_plate
from maskraster.recon.sensing import PlateSensing

PLATE = make_plate(29)
"""Half the pixels of the usual plate, which keeps the tests quick."""


def tool(shape=PLATE.shape):
    """A ring, a slanting bar and a grey block, with soft edges and no symmetry."""
    down, across = np.indices(shape) / np.reshape(shape, (2, 1, 1))

    def inside(distance):
        return 0.5 - 0.5 * np.tanh(distance * min(shape) * 1.5)

    ring = inside(np.abs(np.hypot(down - 0.33, across - 0.35) - 0.17) - 0.06)
    bar = inside(np.maximum(np.abs(across - 0.3 * down - 0.6) - 0.06, np.abs(down - 0.5) - 0.38))
    block = inside(np.maximum(np.abs(down - 0.78) - 0.1, np.abs(across - 0.3) - 0.18))
    return np.maximum(ring, bar) + 0.5 * block


def read(sensing, scene, snr_db=30, seed=0):
    clean = sensing.forward(scene)
    return Measurements(sensing, np.random.default_rng(seed).normal(clean, clean.std() * 10 ** (-snr_db / 20)))


def scan(scene, count=220, snr_db=30, order="progressive", plate=PLATE, seed=0):
    return read(PlateSensing.settled(plate, plan_positions(plate.shape, count, order)), scene, snr_db, seed)


def psnr(image, scene):
    return 10 * np.log10(np.ptp(scene) ** 2 / np.mean((image - scene) ** 2))
