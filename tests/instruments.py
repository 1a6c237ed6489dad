"""Real drivers wired to their emulators, for tests."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from unittest.mock import patch

from maskraster.config.rig import Rig
from maskraster.drivers import motion
from maskraster.drivers.catalogue import checked_settings, detector_driver, stage_driver
from maskraster.recon.plates import make_plate
from maskraster.simulators.rig import SimulatedRig
from maskraster.simulators.scenes import load_scene

PLATE = make_plate(11)
scene = cache(load_scene)

_STEPPER = {"driver": "apt", "motor": "stepper", "counts_per_mm": 409600.0, "travel_mm": 150.0}
_SERVO = {"driver": "apt", "motor": "servo", "counts_per_mm": 34554.96, "travel_mm": 50.0}
_ZABER = {"driver": "zaber", "microstep_um": 0.047625}
STAGES = {
    "grbl": {"driver": "grbl"},
    "esp": {"driver": "esp", "x_axis": 3, "y_axis": 1},
    "zaber-chain": _ZABER | {"y_microstep_um": 0.49609375},
    "zaber-two-axis": _ZABER | {"y_device": 1, "y_axis": 2},
    "apt-two-servos": _SERVO | {"y_address": "second"},
    "apt-rack": _STEPPER | {"x_bay": 1, "y_bay": 3},
    "gcs": {"driver": "gcs"},
    "gcs-two-ports": {"driver": "gcs", "y_address": "second", "y_axis": "1"},
    "gcs-chain": {"driver": "gcs", "x_unit": 1, "y_unit": 2, "y_axis": "1"},
}

_LOCK_IN = {"reference": "external", "sensitivity_v": 0.01, "time_constant_s": 0.03, "slope_db": 18}
_METER = {"range_v": 1.0, "nplc": 1.0, "samples": 3}
DETECTORS = {
    "sr830-gpib": {"driver": "sr830", "address": "GPIB0::8::INSTR"} | _LOCK_IN,
    "sr830-rs232": {"driver": "sr830"} | _LOCK_IN,
    "sr860": {"driver": "sr860", "address": "TCPIP::lock-in::23::SOCKET", "input_range_v": 0.1} | _LOCK_IN,
    "34401a": {"driver": "34401a"} | _METER,
    "3446x": {"driver": "3446x", "address": "USB0::1::2::3::INSTR"} | _METER,
    "keithley2000": {"driver": "keithley2000", "reply_ending": "CR"} | _METER,
    "scpi": {"driver": "scpi", "query": "MEAS?", "setup": ["RANG 2"], "field": 2, "measuring_s": 0.1, "identity": "PM"},
}


def rig(stage=STAGES["grbl"], detector=DETECTORS["sr830-gpib"], geometry=None, timeout_s=10.0, **simulation):
    """An ideal, noiseless bench at full speed, unless `simulation` says otherwise."""
    origin = (-30.0, -40.0) if stage["driver"] == "grbl" else (20.0, 10.0)
    return Rig(
        stage={"address": "first", "reply_timeout_s": timeout_s} | stage,
        detector={"address": "third", "reply_timeout_s": timeout_s} | detector,
        geometry={"origin_mm": origin} if geometry is None else geometry,
        simulation={"speed": "max", "ideal": True, "radiometer": {"system_k": 0.0}} | simulation,
    )


@dataclass
class Wired:
    sim: SimulatedRig
    stage: object
    detector: object
    stage_info: object = None
    detector_info: object = None

    def point(self, row, col):
        return self.sim.rig.geometry.to_stage(row, col, self.sim.rig.plate.pitch_mm)

    def go(self, row, col):
        return motion.move(self.stage, self.stage_info, self.point(row, col), self.sim.clock)

    def settled(self):
        self.detector.arm()
        self.sim.clock.sleep(3 * self.detector_info.settling_s)
        return self.detector.read()

    def expected(self, row, col):
        return float((PLATE.window(row, col) * self.sim.truth()).sum())

    def position(self):
        return self.sim.bench.position(self.sim.clock.now())

    @contextmanager
    def lose_patience(self):
        """For a reply that will never come. All others are there when the write returns, however loaded the machine."""
        with ExitStack() as stack:
            for link in (*self.stage._links, self.detector._link):
                hasty = link._settings.model_copy(update={"reply_timeout_s": 0.02})
                stack.enter_context(patch.multiple(link, _settings=hasty, _send=partial(self._deliver, link._send)))
            yield

    def _deliver(self, send, data):
        send(data)
        self.sim.clock.now()


def served(on, shown="car", region=None):
    return SimulatedRig(on, None if region else PLATE.cells, scene(shown), region)


@contextmanager
def unconnected(on, **options):
    with served(on, **options) as sim:
        stage = stage_driver(on.stage.driver)(checked_settings("stage", sim.rig.stage), sim.clock)
        detector = detector_driver(on.detector.driver)(checked_settings("detector", sim.rig.detector), sim.clock)
        with closing(stage), closing(detector):
            yield Wired(sim, stage, detector)


@contextmanager
def homed(on, **options):
    with unconnected(on, **options) as wired:
        wired.stage_info, wired.detector_info = wired.stage.connect(), wired.detector.connect()
        wired.stage.home()
        yield wired
