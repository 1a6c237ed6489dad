"""What the software costs a scan: durable readings a second beside QCoDeS, overhead, and the time to halt."""

import contextlib
import io
import logging
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

from instant import InstantDetector, InstantStage, own_rig

import maskraster.app as mr
from maskraster.app.files.rigs import with_simulation
from maskraster.config.recipe import Recipe
from maskraster.drivers.detector import Sample
from maskraster.drivers.traffic import TRAFFIC
from maskraster.simulators.faults import Fault

POINTS = 3000


def our_rate(path: Path) -> float:
    """From the first reading reported to the last, each reported only once it is on disk."""
    stage, reported = InstantStage(), []
    mr.scan(
        path,
        own_rig(),
        readings=POINTS,
        stage=stage,
        detector=InstantDetector(stage),
        on_reading=lambda _: reported.append(time.perf_counter()),
    )
    first_batch = sum(moment - reported[0] < 1e-3 for moment in reported)
    return (len(reported) - first_batch) / (reported[-1] - reported[0])


def qcodes_rate(path: Path) -> float:
    from qcodes.dataset import Measurement, initialise_or_create_database_at, load_or_create_experiment

    initialise_or_create_database_at(path)
    measurement = Measurement(load_or_create_experiment("scan", "sample"))
    measurement.register_custom_parameter("row").register_custom_parameter("col")
    measurement.register_custom_parameter("value", setpoints=("row", "col"))
    with contextlib.redirect_stdout(io.StringIO()), measurement.run() as saver:
        start = time.perf_counter()
        for point in range(POINTS):
            saver.add_result(("row", point // 43), ("col", point % 43), ("value", 0.5 * point))
            saver.flush_data_to_database(block=True)
        return POINTS / (time.perf_counter() - start)


def overhead(path: Path) -> float:
    """The share that a scan with its live preview adds to readings of 100 ms."""
    stage = InstantStage()
    detector = InstantDetector(stage, reading_s=0.1)
    readings = mr.scan(path, own_rig(), readings=200, stage=stage, detector=detector, live=True).readings
    return (readings[-1].time_s - readings[0].time_s) / (len(readings) - 1) / 0.1 - 1


def halt_s(path: Path) -> float:
    """From the call until the stop is written, while the solver works and a detector read is blocked."""
    rig = with_simulation(mr.load_rig("simulated"), speed=200)
    job = mr.ScanJob.new(path, rig, Recipe(readings="50%")).start()
    while job.status.done < 150:
        time.sleep(0.01)
    blocked, read = threading.Event(), job.devices.detector.read

    def unanswered_read() -> Sample:
        job.devices.simulator.inject("detector", Fault.MISSING_REPLY)
        blocked.set()
        return read()

    job.devices.detector.read = unanswered_read
    blocked.wait()
    time.sleep(0.02)
    written: list[float] = []
    watcher = logging.Handler()
    watcher.emit = lambda record: written.append(time.perf_counter()) if "> b'!'" in record.getMessage() else None
    TRAFFIC.addHandler(watcher)
    TRAFFIC.setLevel(logging.DEBUG)
    start = time.perf_counter()
    job.control.halt()
    returned = time.perf_counter()
    TRAFFIC.removeHandler(watcher)
    assert written, "the stop never reached the link"
    job.wait()
    return returned - start


def main() -> None:
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder = Path(name)
        rates = [(our_rate(folder / f"{n}.scan"), qcodes_rate(folder / f"{n}.db")) for n in range(3)]
        ours, peer = map(median, zip(*rates, strict=True))
        print(f"durable readings a second: {ours:.0f}, QCoDeS {peer:.0f}: {ours / peer:.1f} times")
        print(f"added to a scan at 100 ms a reading: {100 * overhead(folder / 'slow.scan'):.2f} %")
        print(f"halt on the wire, worst of 5: {1e3 * max(halt_s(folder / f'halt{n}.scan') for n in range(5)):.1f} ms")


if __name__ == "__main__":
    main()
