"""Calibration on the simulated bench, through the real drivers: alignment, levels, noise and refusals."""

import argparse
import itertools
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import PLATE, psnr

from maskraster.app import load_rig, reconstruct, scan
from maskraster.app.api import calibrate
from maskraster.app.calibration.noise import NoiseProposal
from maskraster.app.datasets.dataset import Dataset
from maskraster.app.files.scan import Scan
from maskraster.app.mistakes import MISTAKES
from maskraster.config.model import changed, validated
from maskraster.config.rig import Rig
from maskraster.recon.arrays import Floats
from maskraster.recon.calibration.levels import TwoPointRescaling
from maskraster.recon.sensing import PlateSensing

SCENES = ("scissors", "car", "barred-hole")
PITCH_MM = load_rig("simulated").plate.pitch_mm
at = partial(load_rig("simulated").geometry.to_stage, pitch_mm=PITCH_MM)
ALIGNED = {"offset_cells": (0, 0), "pitch_error": 0, "backlash_mm": 0, "rotation_deg": 0}
MISALIGNED = {"offset_cells": (0.4, -0.4), "pitch_error": 0.01, "backlash_mm": 0.2 * PITCH_MM, "rotation_deg": 0.02}
BENCHES: dict[str, dict[str, Any]] = {
    "as wired": {},
    "origin 3 and 5 cells off": {"geometry": {"origin_mm": at(-3, 5)}},
    "plate askew by 0.7°": {"imperfections": {"rotation_deg": 0.7}},
    "X reversed": {"geometry": {"x_sense": -1, "origin_mm": at(0, 42)}},
    "Y reversed, same origin": {"geometry": {"y_sense": -1}},
    "swapped": {"geometry": {"swap_axes": True}},
    "swapped, both reversed, inverted, negative": {
        "geometry": {
            "swap_axes": True,
            "x_sense": -1,
            "y_sense": -1,
            "origin_mm": at(42, 40),
            "inverted": True,
            "polarity": -1,
        }
    },
}
CARELESS = {"sample_shift_cells": (1.6, -1.2), "sample_turn_deg": 2.0}
SQUARE = {"sample_shift_cells": (0, 0), "sample_turn_deg": 0}
_numbers = itertools.count()


def merged(table: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return table | {key: merged(table[key], new) if isinstance(new, dict) else new for key, new in changes.items()}


def on_bench(rig: Rig, **simulation: Any) -> Rig:
    return validated(Rig, merged(rig.model_dump(), {"simulation": simulation | {"speed": "max"}}), "The rig")


def scanned(folder: Path, rig: Rig, scene: str, seed: int = 1, **recipe: Any) -> Scan:
    return scan(folder / f"{next(_numbers)}.scan", rig, scene=scene, seed=seed, **recipe)


def truth_of(folder: Path, rig: Rig, scene: str) -> Floats:
    return scanned(folder, rig, scene, readings=1).arrays["truth"]


def alignment(folder: Path, full: bool) -> None:
    print("\nMean PSNR (dB) of 20 % scans. Each bench also has 0.4 cell of offset on both axes, 1 % of pitch error")
    print("and 0.2 cell of backlash. The target lies 2 cells off centre and is turned by 2°.")
    print(f"{'':44}aligned  before   after    gap  resolution")
    preset, scenes = load_rig("simulated"), SCENES[: 2 if full else 1]
    truths = {scene: truth_of(folder, on_bench(preset), scene) for scene in scenes}

    def mean_psnr(rig: Rig) -> float:
        return float(np.mean([psnr(reconstruct(scanned(folder, rig, s)).image, truths[s]) for s in scenes]))

    for seed, (name, bench) in enumerate(BENCHES.items()):
        if not full and 0 < seed < len(BENCHES) - 1:
            continue
        rig = on_bench(on_bench(preset, imperfections=MISALIGNED, seed=seed), **bench)
        assert rig.simulation
        best = mean_psnr(changed(on_bench(rig, imperfections=ALIGNED), geometry=rig.simulation.geometry))
        proposal = calibrate("align", on_bench(rig, **CARELESS), folder=folder)
        after, record = mean_psnr(on_bench(proposal.rig, **SQUARE)), proposal.rig.calibration.alignment
        before = f"{mean_psnr(rig):8.1f}" if not bench else " " * 8
        assert record
        print(f"{name:44}{best:7.1f}{before}{after:8.1f}{after - best:+7.2f}  {record.resolution_cells:.2f} cells")


def levels(folder: Path, full: bool) -> None:
    print("\nThe scissors against the truth: error where the beam is lit; cover of 90 % intervals and range everywhere")
    cases = [("loads", 0.4), ("mirror", 0.02), ("loads", 1)]
    for name, edge in sorted(cases) if full else cases[:2]:
        preset, low, high = ("simulated", 77, 295) if name == "loads" else ("simulated-bright", 0, 1)
        flat, rig = (on_bench(load_rig(preset), radiometer={"beam_edge": each}) for each in (1, edge))
        dark, bright, sample = (truth_of(folder, flat, scene) for scene in ("blank", "mirror", "scissors"))
        picture = reconstruct(scanned(folder, calibrate(name, rig, folder=folder).rig, "scissors"))
        assert picture.std is not None and isinstance(picture.rescaling, TwoPointRescaling)
        error = picture.image - low - (high - low) * (sample - dark) / (bright - dark)
        lit, cover = np.broadcast_to(picture.rescaling.lit, error.shape), np.mean(np.abs(error) < 1.645 * picture.std)
        print(
            f"{name:7} beam edge {edge:<5g} lit {lit.mean():4.0%}  rms {np.sqrt(np.mean(error[lit] ** 2)):6.3f}  "
            f"mean {error[lit].mean():+6.3f} {picture.unit:1}  cover {cover:.0%}  "
            f"from {picture.image.min():.2f} to {picture.image.max():.2f}"
        )


def real_snr_db(folder: Path, rig: Rig, scene: str, seed: int) -> float:
    """The noise of a scan is what sets it apart from its twin on a noiseless receiver, spikes aside."""
    noisy, clean = (
        Dataset.of_scan(scanned(folder, each, scene, seed)).measurements.as_real().values
        for each in (rig, on_bench(rig, radiometer={"system_k": 0}))
    )
    truth = PlateSensing.settled(PLATE, np.zeros(2)).everywhere().forward(truth_of(folder, rig, scene))
    noise = (noisy - clean)[np.abs(noisy - clean) < 5 * np.median(np.abs(noisy - clean)) / 0.6745]
    return float(10 * np.log10(truth.var() / np.mean(noise**2)))


def noise(folder: Path, full: bool) -> None:
    scenes = SCENES * 3 if full else SCENES[:2]
    print(f"\nPredicted SNR less that of a 20 % scan with the recommended settings (dB), in {len(scenes)} trials")
    for preset in ("simulated", "simulated-indoor"):
        misses, real, covered = [], [], []
        for seed, scene in enumerate(scenes):
            rig = on_bench(load_rig(preset), scene=scene, seed=seed)
            proposal = calibrate("noise", rig, folder=folder)
            assert isinstance(proposal, NoiseProposal) and proposal.snr_db and proposal.recommended_snr_db
            real.append(real_snr_db(folder, proposal.rig, scene, seed))
            misses.append(proposal.recommended_snr_db - real[-1])
            low, high = 10 * np.log10(proposal.estimate.snr_range) - proposal.snr_db
            covered.append(low <= -misses[-1] <= high)
        print(
            f"{preset:17} real {np.mean(real):4.1f}, miss {np.mean(misses):+.1f} ± "
            f"{np.std(misses):.1f}, worst {np.abs(misses).max():.1f}, {sum(covered)} within the interval"
        )


def refusals(folder: Path, full: bool) -> None:
    print("\nAlignment from scans of something else")
    for preset, scene in itertools.product(
        ("simulated", "simulated-indoor"), (*SCENES, "qr", "blank") if full else ("blank",)
    ):
        rig = on_bench(load_rig(preset))
        try:
            calibrate("align", rig, scans=[scanned(folder, rig, scene)])
            print(f"{preset:17}{scene:12} ACCEPTED")
        except MISTAKES as error:
            print(f"{preset:17}{scene:12} refused: {str(error)[:80]}")


if __name__ == "__main__":
    parts = {"align": alignment, "levels": levels, "noise": noise, "refusals": refusals}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--full", action="store_true", help="every bench, scene and seed: several minutes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in [arguments.only] if arguments.only else parts:
            parts[part](Path(scratch), arguments.full)
