"""The bench time that a timed scan needs for the image of a stepped scan of 20 % of the positions.

Both are reconstructed by `auto`, and their times run from the end of homing to the end of the closing check.

Usage: time_to_image.py [SCENES]
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from inputs import sample, true_psnr_db
from PIL import Image

import maskraster.app as mr

BENCHES: dict[str, dict[str, Any]] = {
    "The preset": {},
    "A stage of 100 mm/s²": {"mechanics": {"acceleration_mm_s2": 100}},
    "Links of 16 ms": {"link_latency_s": 0.016},
}
SHARES_OF_THE_TIME = (1 / 6, 1 / 3.5, 1 / 2)


def seconds_and_db(preset: str, bench: str, number: int, recipe: dict[str, Any]) -> tuple[float, float]:
    scene = sample(np.random.default_rng([13, number]), ("textured", "edged")[number % 2], (82, 86))
    rig = mr.load_rig(preset).with_settings(simulation=BENCHES[bench])
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(np.round(65535 * scene).astype(np.uint16)).save(picture := Path(folder, "scene.png"))
        scan = mr.scan(Path(folder, "run.scan"), rig, scene=picture, speed="max", seed=number, **recipe)
    return scan.readings[-1].time_s, true_psnr_db(mr.reconstruct(scan).reconstruction.image, scan.arrays["truth"])


def main(count: int = 4) -> None:
    print("| Preset | Bench | Stepped, 20 % | Timed scans | Times quicker |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(2) as pool:

        def mean_of(preset: str, bench: str, **recipe: Any) -> np.ndarray:
            runs = pool.map(seconds_and_db, [preset] * count, [bench] * count, range(count), [recipe] * count)
            return np.mean(list(runs), axis=0)

        for preset, bench in product(("simulated", "simulated-bright"), BENCHES):
            (stepped_s, stepped_db), timed = mean_of(preset, bench, readings="20%"), []
            for share in SHARES_OF_THE_TIME:
                timed.append(mean_of(preset, bench, duration_s=share * stepped_s))
                if timed[-1][1] >= stepped_db:
                    break
            # Between the runs made, and never beyond them.
            times_s, psnrs_db = np.transpose(timed)
            needed_s = np.exp(np.interp(stepped_db, psnrs_db, np.log(times_s), right=np.nan))
            runs = ", ".join(f"{db:.1f} dB in {seconds:.0f} s" for seconds, db in timed)
            stepped = f"{stepped_db:.1f} dB in {stepped_s:.0f} s"
            print(f"| `{preset}` | {bench} | {stepped} | {runs} | {stepped_s / needed_s:.1f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
