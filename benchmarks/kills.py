"""Kills scanning processes at random moments, and looks for every reading that they had reported.

Usage: kills.py [KILLS]
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import maskraster.app as mr

KILLS_A_SCAN = 5
_SCANNING = """
import pathlib, sys
import maskraster.app as mr
path, report = pathlib.Path(sys.argv[1]), lambda reading: print(repr(reading.time_s), repr(reading.value), flush=True)
if path.exists():
    mr.resume(path, on_reading=report)
else:
    mr.scan(path, "simulated-bright", readings=sys.argv[2], speed="max", on_reading=report)
"""


def kill_once(path: Path, readings: str, after_s: float) -> int:
    """Scan or resume, and kill the process so long after its first report. Returns how many reports the file lacks."""
    with subprocess.Popen(
        [sys.executable, "-c", _SCANNING, path, readings], stdout=subprocess.PIPE, text=True
    ) as child:
        lines = [child.stdout.readline()]
        time.sleep(after_s)
        child.kill()
        lines += child.stdout.readlines()
    assert lines[0], "the scan reported nothing"
    stored = {f"{reading.time_s!r} {reading.value!r}\n" for reading in mr.read_scan(path).readings}
    return sum(line not in stored for line in lines if line.endswith("\n"))


def main(kills: int = 200) -> None:
    chance, lost, complete = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(kills // KILLS_A_SCAN):
            path = Path(folder) / f"{number}.scan"
            for _ in range(KILLS_A_SCAN):
                lost += kill_once(path, "1500", chance.uniform(0, 0.08))
            complete += [reading.step for reading in mr.resume(path).usable_readings()] == list(range(1500))
    print(f"{kills} kills: {lost} reported readings lost; {complete} of {kills // KILLS_A_SCAN} scans resumed whole")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
