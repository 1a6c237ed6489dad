"""Readings across a gap, worked out on a finer grid by the simulator's diffraction."""

import numpy as np
from recon.synthetic import tool

from maskraster.recon import Measurements, PlateSensing, make_plate, plan_positions
from maskraster.simulators.diffraction import Diffraction

PLATE = make_plate(17)
PITCH_MM, WAVELENGTH_MM, GAP_MM = 1.2, 1.0, 9.0


def fine_scene(shape=PLATE.shape):
    return tool((4 * shape[0], 4 * shape[1])) / 1.5


def pixels(fine):
    return fine.reshape(len(fine) // 4, 4, -1, 4).mean(axis=(1, 3))


def across(fine, gap_mm=GAP_MM, continued=False):
    gap = Diffraction(fine.shape, PITCH_MM / 4, continued)
    return pixels(gap.carried(fine, gap.factors(WAVELENGTH_MM, gap_mm)))


def read(field, sensing=None, snr_db=35):
    sensing = sensing or PlateSensing.settled(PLATE, plan_positions(PLATE.shape, 130))
    clean = sensing.forward(field + 0j)
    noise = np.random.default_rng(0).standard_normal((len(clean), 2)) @ (1, 1j)
    return Measurements(sensing, clean + noise * clean.std() * 10 ** (-snr_db / 20) / 2**0.5)


def error_of(image, truth):
    """Apart from a common phase."""
    return np.sqrt(np.mean(np.abs(image * np.exp(1j * np.angle(np.vdot(image, truth))) - truth) ** 2))
