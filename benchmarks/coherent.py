"""Coherent waves across a gap: the gap that is found, the image, its stated error, and the time taken."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import PLATE, measure, psnr, scenes
from PIL import Image

import maskraster.app as mr
from maskraster.recon import Measurements, Memory, Propagation, Waves, reconstruct, reconstruct_field
from maskraster.recon.arrays import Floats
from maskraster.recon.preprocessing.beam import Beam
from maskraster.recon.waves.across_gap import Survey
from maskraster.simulators.diffraction import Diffraction

PITCH_MM, FINE, READINGS = 1.24, 4, 353
SAMPLES = {
    "One phase": lambda scene, _: scene + 0j,
    "Phase object, 2 rad": lambda scene, _: np.exp(2j * scene),
    "Amplitude and phase": lambda scene, other: (0.3 + 0.7 * scene) * np.exp(2j * other),
}


def fine_scenes(count: int) -> list[Floats]:
    """With detail within the pixels, which the solver does not know of."""
    size = FINE * PLATE.shape[1], FINE * PLATE.shape[0]
    drawn = (Image.fromarray(scene.astype(np.float32)) for scene in scenes(count, shape=(61, 63), seed=3))
    return [np.asarray(picture.resize(size, Image.Resampling.BICUBIC), float) for picture in drawn]


def pixels(fine: np.ndarray) -> np.ndarray:
    return fine.reshape(len(fine) // FINE, FINE, -1, FINE).mean(axis=(1, 3))


def coherent(sample: np.ndarray, seed: int, snr_db: float = 30) -> tuple[Measurements, Waves]:
    """Readings with any zero of the phase and either sense, and the true waves."""
    random, gap = np.random.default_rng(seed), Diffraction(sample.shape, PITCH_MM / FINE)
    wavelength_mm, gap_mm = random.uniform(0.5, 1.1), random.uniform(8, 30)
    field = pixels(gap.carried(sample, gap.factors(wavelength_mm, gap_mm)))
    sensing = measure(field.real, READINGS).sensing
    noise = random.normal(0, sensing.everywhere().forward(field).std() * 10 ** (-snr_db / 20) / 2**0.5, (READINGS, 2))
    values = (sensing.forward(field) + noise @ (1, 1j)) * np.exp(2j * np.pi * random.random())
    sense = (-1) ** seed
    return Measurements(sensing, values if sense > 0 else values.conj()), Waves(PITCH_MM, wavelength_mm, gap_mm, sense)


def error_db(image: np.ndarray, truth: np.ndarray) -> float:
    """The mean square against 1, apart from a common phase."""
    return float(-10 * np.log10(np.mean(np.abs(image * np.exp(1j * np.angle(np.vdot(image, truth))) - truth) ** 2)))


def propagated_back(readings: Measurements, waves: Waves) -> np.ndarray:
    """X and Y solved apart. It is told the gap and the sense, and the fringes of the rim are taken off first."""
    field = reconstruct_field(readings, method="learned").image
    field = field if waves.sense > 0 else field.conj()
    optics = Propagation(PLATE.shape, PITCH_MM, waves.wavelength_mm, waves.gap_mm or 0)
    uniform = optics.forward(np.ones(PLATE.shape))
    level = field.mean() / uniform.mean()
    return level + optics.adjoint(field - level * uniform)


def samples(count: int, snr_db: float) -> None:
    print("| Sample | Image | Apart | Gap's error | In stated errors | 10 % noticed | False alarms | Stated |")
    drawn = fine_scenes(count + 1)
    for kind, make in SAMPLES.items():
        rows = []
        for seed in range(count):
            readings, waves = coherent(sample := make(*drawn[seed : seed + 2]), seed, snr_db)
            field, truth = reconstruct_field(readings, Waves(PITCH_MM, waves.wavelength_mm)), pixels(sample)
            assert field.focus and waves.gap_mm
            wrong = [field.focus.contradicts(share * waves.gap_mm, waves.depth_of_focus_mm) for share in (0.9, 1.1, 1)]
            off_mm, ours = field.focus.gap_mm - waves.gap_mm, error_db(field.image, truth)
            stated = -20 * np.log10(field.whole.error_rms) - ours
            apart = error_db(propagated_back(readings, waves), truth)
            rows.append((ours, apart, 100 * off_mm / waves.gap_mm, off_mm / field.focus.error_mm, *wrong, stated))
            print(f"  {waves.gap_mm:.1f} mm", np.round(rows[-1], 1), field.one_phase, field.whole.method)
        ours, apart, percent, errors, short, long, alarms, stated = np.transpose(rows)
        print(
            f"| {kind} | {ours.mean():.1f} dB | {apart.mean():.1f} dB | {np.sqrt(np.mean(percent**2)):.1f} % "
            f"| {np.sqrt(np.mean(errors**2)):.1f} | {int(sum(short + long))} of {2 * count} | {int(sum(alarms))} "
            f"| {stated.min():+.1f} to {stated.max():+.1f} dB |"
        )


def simulated() -> None:
    """The preset, with drift, spikes, misalignment and a standing wave."""
    print("| Scene | Standing wave | Gap found | PSNR | Stated error against the true one |")
    for scene, delay_rad, standing in (("scissors", 0, 0.02), ("target", 0, 0.02), ("car", 2, 0.02), ("car", 2, 0.1)):
        bench = {"delay_rad": delay_rad, "standing_wave": standing} | ({"transmission": (1, 1)} if delay_rad else {})
        rig = mr.load_rig("simulated-coherent").with_settings(simulation={"waves": bench})
        with tempfile.TemporaryDirectory() as folder:
            scan = mr.scan(Path(folder) / "run.scan", rig, readings=READINGS, scene=scene, speed="max")
        picture, truth = mr.reconstruct(scan, gap_mm="auto"), scan.arrays["truth"]
        assert isinstance(picture, mr.FieldPicture)
        field, peak = picture.field, np.abs(truth).max()
        # The receiver's gain is not the image's error.
        ours = error_db(field.image * np.linalg.norm(truth) / np.linalg.norm(field.image) / peak, truth / peak)
        stated = -20 * np.log10(field.whole.error_rms / peak) - ours
        print(f"| {scene}, {delay_rad} rad | {standing} | {picture.gap_mm:.1f} mm | {ours:.1f} dB | {stated:+.1f} dB |")
        print("  ", field, field.focus)


def beam(count: int) -> None:
    """The PSNR where the beam has at least 15 % of its peak. Every other scene has a bright background."""
    down, across = (np.linspace(-1, 1, side) for side in PLATE.shape)
    for edge in (0.8, 0.37):
        profile, rows = edge ** (down[:, None] ** 2 + across**2), []
        lit = profile > 0.15
        for number, scene in enumerate(map(pixels, fine_scenes(count))):
            readings = measure((scene := scene if number % 2 else 1 - scene) * profile, READINGS)
            images = (reconstruct(readings, beam=each).image / profile for each in (None, Beam(0 * profile, profile)))
            rows.append([psnr(image[lit], scene[lit]) for image in images])
        print("Beam of {} at the edges: {:.1f} dB divided out, {:.1f} dB inside".format(edge, *np.mean(rows, axis=0)))


def speed() -> None:
    readings, waves = coherent(fine_scenes(1)[0] + 0j, 0)
    memory, times = Memory(), []
    for count in range(290, READINGS + 1):
        started = time.perf_counter()
        reconstruct_field(readings.take(np.arange(count)), waves, live=True, memory=memory)
        times.append(time.perf_counter() - started)
    print(f"Live: median {np.median(times[1:]):.3f} s, mean {np.mean(times[1:]):.3f} s, most {max(times[1:]):.2f} s")
    for name, work in (("Finding the gap", lambda *given: Survey.of(*given, True)), ("Final image", reconstruct_field)):
        started = time.perf_counter()
        work(readings, replace(waves, gap_mm=None))
        print(f"{name}: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("samples", "simulated", "beam", "speed"))
    parser.add_argument("--scenes", type=int, default=8)
    parser.add_argument("--snr", type=float, default=30)
    options = parser.parse_args()
    tables = {"samples": lambda: samples(options.scenes, options.snr), "beam": lambda: beam(options.scenes)}
    (tables | {"simulated": simulated, "speed": speed})[options.table]()
