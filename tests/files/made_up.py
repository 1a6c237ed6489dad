"""Scans and pictures put together by hand, so that the file tests know every number in them."""

from dataclasses import replace

import numpy as np

from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan import Flag, Reading, Scan
from maskraster.app.imaging.picture import Picture
from maskraster.config.geometry import Geometry, Point
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Instrument, PlateSpec, Rig
from maskraster.config.simulation import Simulation
from maskraster.recon.plates import make_plate
from maskraster.recon.reconstruction import Reconstruction

PLATE = make_plate(11)
IMAGE = np.zeros(PLATE.shape)
IMAGE[2:9, 2:4] = IMAGE[2:4, 2:10] = 1.0
IMAGE[7, 9] = 0.4


def a_rig(simulated=False, **geometry):
    return Rig(
        name="Bench 2",
        plate=PlateSpec(rows=11, pitch_mm=1.25),
        stage=Instrument(driver="grbl"),
        detector=Instrument(driver="sr830"),
        geometry=Geometry(**{"origin_mm": Point(10, 20)} | geometry),
        simulation=Simulation() if simulated else None,
    )


def a_scan(simulated=True, count=60, **recipe):
    """Reading 5 is overloaded, reading 9 is NaN, and there is a pause with a check before reading 30."""
    rig, random = a_rig(simulated), np.random.default_rng(0)
    cells = random.permutation(PLATE.pixels)[:count]
    cells[::10] = cells[:1]
    readings = []
    for step, cell in enumerate(cells.tolist()):
        row, col = divmod(cell, PLATE.shape[1])
        point = rig.geometry.to_stage(row, col, rig.plate.pitch_mm)
        flags = {5: Flag.OVERLOAD, 9: Flag.NOT_A_NUMBER}.get(step, Flag(0))
        value = np.nan if step == 9 else 1e-6 * float((PLATE.window(row, col) * IMAGE).sum() + random.normal(0, 0.05))
        readings.append(Reading(row, col, point, point, 0.3 * (step + 1), value, flags, int(step >= 30), step))
    if count > 30:
        readings.insert(30, replace(readings[0], time_s=9.1, flags=Flag.CHECK, segment=1, step=None))
    instruments = {
        "stage": {"identity": "Grbl 1.1h"},
        "detector": {"identity": "SR830, s/n 123", "unit": "V", "time_constant_s": 0.03, "poles": 2},
    }
    recipe = Recipe(**{"sample": "Bracket"} | recipe)
    return Scan(rig, recipe, PLATE, "2026-03-04T10:20:30+01:00", "0.1.0", instruments, {}, readings, [], "finished")


def a_picture(image=IMAGE * 1e-6, dataset=None, **changes):
    dataset = dataset or Dataset.of_scan(a_scan())
    count = len(dataset.measurements)
    result = Reconstruction(
        image=image,
        method="bayes",
        std=np.full(image.shape, 0.05 * np.ptp(image)),
        noise_std=5e-8,
        snr_db=31.0,
        error_rms=4e-8,
        psnr_db=28.0,
        noise_measured=True,
        drift=np.linspace(0, 2e-8, count),
        rejected=np.arange(count) == 3,
    )
    return Picture.of(dataset, replace(result, **changes))
