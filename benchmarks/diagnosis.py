"""How often the diagnosis cries wolf, and how many real faults it finds. Usage: diagnosis.py [SOUND_INPUTS [SEED]]

A false alarm is any finding on a sound input, except "no signal" on a blank one.
"""

import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from inputs import SAMPLES, Input, hadamard_set, pairs_set, random_set, raster_table, scanned, square
from numpy.random import Generator

from maskraster.recon.diagnosis import diagnose, lack_of_signal
from maskraster.recon.measurements import Measurements
from maskraster.recon.pipeline import reconstruct
from maskraster.recon.plates import Plate
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.reconstruction import Finding
from maskraster.recon.sensing import PatternSensing, PlateSensing
from maskraster.recon.validation.folds import Fold

Maker = Callable[[Generator, str], Input]
_PLATE_RECIPES = (
    {},
    {"readings": "20%"},
    {"rows": 29, "preset": "simulated-indoor", "designed_for_db": 0},
    {"readings": "10%"},
    {"preset": "simulated-bright"},
    {"preset": "simulated-bright", "motion": "continuous", "readings": "30%"},
    {"rows": 29, "motion": "continuous", "readings": "50%"},
    {"rows": 29, "order": "equal"},
    {"rows": 29, "order": "random", "readings": "40%"},
    {"rows": 17, "order": "raster", "readings": "100%"},
    {"rows": 17, "preset": "simulated-bright", "motion": "continuous", "readings": "2x"},
)
_RASTER_RECIPES = ({}, {"order": "raster"}, {"motion": "continuous"}, {"readings": "40%"})


def plate_scan(rng: Generator, kind: str) -> Input:
    return scanned(rng, kind, **rng.choice(_PLATE_RECIPES))


def raster(rng: Generator, kind: str) -> Input:
    if rng.random() < 0.5:
        return raster_table(rng, kind, rng.random() < 0.5)
    return scanned(rng, kind, region=square(int(rng.integers(16, 26))), **rng.choice(_RASTER_RECIPES))


def pattern_set(rng: Generator, kind: str) -> Input:
    return (hadamard_set if rng.random() < 0.5 else random_set)(rng, kind)


SOUND: list[tuple[str, Maker]] = [
    *[("Plates", plate_scan)] * 2,
    ("Rasters", raster),
    ("Pattern sets", pattern_set),
    ("Complementary pairs", pairs_set),
]


def spoilt(make: Maker, spoil: Callable[[Measurements], Measurements]) -> Callable[[Generator, str], Measurements]:
    return lambda rng, kind: spoil(make(rng, kind)[0])


def misaligned(cells: float, pitch_error: float) -> Callable[[Generator, str], Measurements]:
    return lambda rng, kind: scanned(rng, kind, offset_cells=cells * rng.choice([-1, 1], 2), pitch_error=pitch_error)[0]


def late(steps: float) -> Callable[[Measurements], Measurements]:
    return lambda m: replace(m, values=np.interp(np.arange(len(m)) - steps, np.arange(len(m)), m.values))


def clipped(m: Measurements) -> Measurements:
    return replace(m, values=np.minimum(m.values, np.quantile(m.values, 0.9)))


def mirrored(m: Measurements) -> Measurements:
    return replace(m, sensing=PlateSensing(Plate(m.sensing.plate.cells[:, ::-1]), m.sensing.footprints))


def by_columns(m: Measurements) -> Measurements:
    patterns = m.sensing.patterns()
    return replace(m, sensing=PatternSensing(patterns.swapaxes(1, 2).reshape(patterns.shape)))


stepped = partial(scanned, readings="20%")
FAULTS = {
    "Plate, a lag of one step": ("lag", spoilt(stepped, late(1))),
    "Plate, 30 % unsettled": ("unsettled", spoilt(stepped, late(0.3))),
    "Plate, a tenth of the readings clipped": ("clipping", spoilt(scanned, clipped)),
    "Plate mirrored": ("wrong-plate", spoilt(scanned, mirrored)),
    "Origin 0.5 cells off": ("misaligned", misaligned(0.5, 0)),
    "Origin 2 cells off": ("misaligned", misaligned(2, 0)),
    "Pitch 2.5 % too long": ("misaligned", misaligned(0, 0.025)),
    "Pitch 2.5 % too short": ("misaligned", misaligned(0, -0.025)),
    "To-and-fro raster, a lag of 1.5 pixels": ("lag", spoilt(lambda *made: raster_table(*made, True), late(1.5))),
    "Random patterns, a lag of one step": ("lag", spoilt(random_set, late(1))),
    "Random patterns, flattened by columns": ("transposed", spoilt(random_set, by_columns)),
    "Complementary pairs, a lag of one step": ("lag", spoilt(pairs_set, late(1))),
}


def findings_of(readings: Measurements) -> tuple[Finding, ...]:
    """Those of `reconstruct`. Its image, which takes longest, has a say only in "no signal"."""
    prepared = prepare(readings)
    found = diagnose(prepared, Fold(prepared.problem)).findings
    return reconstruct(readings).findings if not found and lack_of_signal(prepared) else found


def alarms(seed: int, number: int) -> tuple[str, str, list[str]]:
    (name, make), kind = SOUND[number % len(SOUND)], SAMPLES[number % len(SAMPLES)]
    findings = findings_of(make(np.random.default_rng([seed, number]), kind)[0])
    return name, kind, [each.kind for each in findings if (each.kind, kind) != ("no-signal", "blank")]


def is_found(seed: int, fault: str, number: int) -> bool:
    expected, make = FAULTS[fault]
    readings = make(np.random.default_rng([seed, 1, number]), ("smooth", "edged", "edged", "textured")[number % 4])
    return expected in [finding.kind for finding in findings_of(readings)]


def main(count: int = 1000, seed: int = 0) -> None:
    inputs, false, each = Counter(), Counter(), max(count // 100, 4)
    with ProcessPoolExecutor(2) as pool:
        for number, (name, kind, found) in enumerate(pool.map(alarms, [seed] * count, range(count))):
            inputs[name] += 1
            false[name] += bool(found)
            if found:
                print(f"Input {number} ({name}, {kind}): {', '.join(found)}", flush=True)
        print("| Sound inputs | Count | False alarms |\n|---|---|---|")
        print("\n".join(f"| {name} | {inputs[name]} | {false[name]} |" for name in inputs))
        print(f"| All | {count} | {false.total()}, or {100 * false.total() / count:.1f} % |")
        print(f"\n| Fault | Found, of {each} |\n|---|---|")
        for fault in FAULTS:
            print(f"| {fault} | {sum(pool.map(is_found, [seed] * each, [fault] * each, range(each)))} |", flush=True)
    sys.exit(false.total() >= 0.005 * count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
