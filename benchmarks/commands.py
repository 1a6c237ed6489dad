"""Whole commands, start-up included, at the usual size and at ten times it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = {"41 x 43, 353 readings": 41, "127 x 129, 3277 readings": 127}
LINES = (
    "--help",
    "mask {rows} -o plate.csv",
    "mask {rows} -o plate.dxf",
    "plan --plate plate.csv -o positions.csv",
    "check --rig rig.toml",
    "scan --rig rig.toml --speed max -o run.scan",
    "info run.scan",
    "export run.scan -o readings.csv",
    "reconstruct run.scan -o image.npy",
    "reconstruct run.scan -o image.png",
    "report run.scan -o report.pdf",
    "resume run.scan --readings 22% --speed max",
)


def seconds(line: str, folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "maskraster.app", *line.split()], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    from maskraster.app import load_rig, save_rig
    from maskraster.config.model import changed
    from maskraster.config.rig import PlateSpec

    for name, rows in SIZES.items():
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            save_rig(changed(load_rig("simulated"), plate=PlateSpec(rows=rows)), Path(folder) / "rig.toml")
            for line in (line.format(rows=rows) for line in LINES):
                print(f"  {seconds(line, folder):6.2f} s  maskraster {line}", flush=True)


if __name__ == "__main__":
    main()
