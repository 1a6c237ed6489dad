"""Takes a reading the plain way: move, verify, settle, read."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from maskraster.app.acquisition.control import Control
from maskraster.app.acquisition.devices import Devices
from maskraster.app.acquisition.overnight import require_disk_space
from maskraster.app.acquisition.positioner import Positioner
from maskraster.app.acquisition.timing import Timing
from maskraster.app.files.scan import Flag, Reading
from maskraster.app.files.scan_writer import ScanWriter
from maskraster.config.geometry import Point
from maskraster.drivers.detector import Detector, Sample
from maskraster.drivers.errors import DeviceError, ReplyError
from maskraster.drivers.stage import Stage
from maskraster.recon.orders import reference_position

if TYPE_CHECKING:
    from maskraster.app.acquisition.further_settings import HeldSetting

ATTEMPTS = 4
type Device = Stage | Detector | HeldSetting


class Stepper:
    def __init__(
        self, devices: Devices, positioner: Positioner, control: Control, writer: ScanWriter, timing: Timing
    ) -> None:
        self.devices, self.positioner, self.control, self.writer = devices, positioner, control, writer
        self.timing, self.reference = timing, reference_position(writer.scan.shape)
        readings = writer.scan.readings
        self.segment = readings[-1].segment + 1 if readings else 0
        self._time_zero_s = 0.0
        self.at_fault: Device | None = None
        """The instrument behind the last lasting fault."""

    @property
    def plan(self) -> np.ndarray:
        return self.writer.scan.arrays["plan"]

    def start_clock(self) -> None:
        readings = self.writer.scan.readings
        self._time_zero_s = self.devices.clock.now() - (readings[-1].time_s if readings else 0.0)

    def now_s(self) -> float:
        return self.devices.clock.now() - self._time_zero_s

    def sleep_until(self, time_s: float) -> None:
        self.devices.clock.sleep(max(time_s - self.now_s(), 0.0), self.control.halted)
        self.control.raise_if_halted()

    def pause_if_asked(self) -> None:
        if self.control.pause_if_asked():
            self.segment += 1
            self.writer.log("paused", "The scan went on after a pause.")

    def go(self, row: float, col: float) -> tuple[Point, Point]:
        return self.persist(self.devices.stage, lambda: self.positioner.go(row, col))

    def read_step(self, step: int, check: bool = False) -> Reading:
        row, col = self.plan[step].tolist()
        commanded, read_back = self.go(row, col)
        arrived_s = self.now_s()
        # Visits of the reference position must be alike, whichever way they came.
        rest_s = self.timing.full_rest_s if (row, col) == self.reference else self.timing.rest_s
        ringing_s = self.devices.rig.stage_settling_s
        self.sleep_until(arrived_s + ringing_s)
        time_s, sample = self.persist(self.devices.detector, lambda: self._sample_after(rest_s - ringing_s))
        rested_s = math.inf if rest_s >= self.timing.full_rest_s else max(time_s - arrived_s, 1e-6)
        flags, planned = (Flag.CHECK, None) if check else (Flag(0), step)
        return self.record(
            Reading(row, col, commanded, read_back, time_s, 0.0, flags, 0, planned, None, rested_s), sample
        )

    def record(self, where: Reading, sample: Sample) -> Reading:
        """Store the sample as taken at the place and time of `where`."""
        flags = where.flags | Flag.OVERLOAD * bool(sample.overloaded) | Flag.UNLOCKED * bool(sample.unlocked)
        flags |= Flag.NOT_A_NUMBER * (not np.isfinite(sample.value).all())
        reading = replace(where, value=sample.level, flags=Flag(flags), segment=self.segment)
        if self.devices.detector_info.is_complex:
            reading = replace(reading, quadrature=float(sample.value.imag))
        elif sample.axis is not None:
            self._keep_time_axis(sample.axis)
            reading = replace(reading, trace=np.asarray(sample.value))
        self.writer.append(reading)
        return reading

    def persist[T](self, device: Device, action: Callable[[], T]) -> T:
        """The action's result, trying again after faults that may pass."""
        self.control.raise_if_halted()
        self.at_fault = device
        attempt = 0
        while True:
            try:
                if attempt:
                    device.resynchronise()
                    self.control.checkpoint()
                return action()
            except ReplyError as error:
                if (attempt := attempt + 1) == ATTEMPTS:
                    raise
                self.writer.log("retry", str(error))

    def _sample_after(self, wait_s: float) -> tuple[float, Sample]:
        settled_s = self.now_s() + wait_s
        self.devices.detector.arm()
        self.sleep_until(settled_s)
        return self.now_s(), self.devices.detector.read()

    def _keep_time_axis(self, delays_ps: np.ndarray) -> None:
        known = self.writer.scan.arrays.get("delays_ps")
        if known is None:
            require_disk_space(self.writer.path, len(self.plan), len(delays_ps))
            self.writer.set_array("delays_ps", delays_ps)
        elif known.shape != delays_ps.shape or not np.allclose(known, delays_ps):
            raise DeviceError("The spectrometer's time axis has changed since the scan began. Set it back to go on.")
