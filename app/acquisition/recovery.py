"""Brings the rig to where its readings can be trusted: at the start, on resuming, and after a fault."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from maskraster.app.acquisition import slip_check
from maskraster.app.acquisition.control import HOMING_PROMPT, Question, State
from maskraster.app.acquisition.rereading import SignalError, read_again
from maskraster.app.acquisition.stepper import Stepper
from maskraster.app.files.scan import Flag, Reading
from maskraster.app.files.scan_writer import StorageError
from maskraster.app.files.surveys import require_same_origin
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.drivers.errors import DeviceError, HaltedError, PositionLostError

if TYPE_CHECKING:
    from maskraster.app.acquisition.further_settings import HeldSetting

_RECONNECT_EVERY_S = 0.5
_FAULTS_IN_A_ROW = 4
"""Without a good reading between them, after which nothing more is tried unattended."""


class SlipError(PositionLostError):
    """The readings show that the plate is not where the stage says."""


class StrayedError(UserError):
    """A further setting no longer has its value. Setting it again is all the recovery that it needs."""


class Recovery:
    def __init__(self, stepper: Stepper, may_home: bool) -> None:
        self._stepper, self._devices, self._positioner = stepper, stepper.devices, stepper.positioner
        self._control, self._writer = stepper.control, stepper.writer
        self._check = slip_check.SlipCheck(self._read_again)
        self._may_home = may_home
        self._unverified = self._just_resumed = bool(self._writer.scan.readings)
        self._reference = self._devices.reference
        self._interrupted = self._unverified and not self._reference.established
        self._just_referenced = False
        # A simulated sample is always put in the same place.
        if self._reference.sample not in (None, self._writer.scan.recipe.sample) and not self._devices.rig.simulated:
            self._reference.origin_mm = None
        self._gauged: Callable[[Sequence[Reading]], list[Reading]] = list
        self._gauged_by: list[int] = []
        self.faults_in_a_row = 0
        self.rule_out_others: Callable[[], None] = lambda: None
        """It raises if readings may differ for another cause than a slip."""

    def find_reference(self) -> None:
        """Home or take a manual origin where that is needed, and only with consent."""
        stage, info, reference = self._devices.stage, self._devices.stage_info, self._reference
        lost = reference.lost or ("The scan was interrupted." if self._interrupted else None)
        if not lost and not self._stepper.persist(stage, stage.status).referenced:
            lost = "The stage has not been homed." if info.can_home else "The stage has no home switches."
            lost = "The stage has lost its position." if reference.established else lost
        # A simulated stage starts on its origin mark, but nobody puts it back there after a fault.
        on_its_mark = self._devices.rig.simulated and not reference.established
        if lost and info.can_home:
            agreed = self._may_home or reference.agreed or self._devices.rig.simulated
            self._consent(Question("home", lost, HOMING_PROMPT), agreed)
            self._may_home, reference.agreed, self._control.state = False, False, State.HOMING
        if lost:
            self._stepper.persist(stage, stage.home)  # without switches, this only lets it move again
            reference.homed(info)
            self._positioner.forget_direction()
            self._interrupted, self._just_referenced = False, True
            if info.can_home:
                self._writer.log("homed", "The stage was homed.")
        if self._devices.origin_is_manual:
            self._find_origin(lost or "The rig has no fixed origin.", on_its_mark)
        reference.established, reference.agreed, self._may_home = True, False, False

    def _find_origin(self, cause: str, on_its_mark: bool) -> None:
        stage, reference = self._devices.stage, self._reference
        if reference.origin_mm is None:
            prompt = "Bring the stage to its origin mark (row 0, column 0). Is it there?"
            self._consent(Question("origin", cause, prompt), on_its_mark)
            reference.origin_mm = self._stepper.persist(stage, stage.status).position
            self._positioner.forget_direction()
            self._just_referenced = True
        if self._just_referenced or reference.origin_mm != self._positioner.geometry.origin_mm:
            self._writer.log("origin", f"The origin was set by hand at {tuple(reference.origin_mm)} mm.")
        self._positioner.set_origin(reference.origin_mm)
        scan, origin = self._writer.scan, self._devices.hand_origin
        assert origin
        reference.sample = scan.recipe.sample
        if (survey := scan.recipe.survey) and not scan.readings:
            require_same_origin(survey.origin, origin, survey.region.step_mm)
        self._writer.add_conditions({"origin": origin.model_dump(mode="json")})

    def verify_unchanged(self) -> None:
        """After an interruption, compare the first readings and the last with how they read now."""
        readings = self._comparable()
        if self._unverified and len(readings) > slip_check.RUN:
            self._control.state = State.CHECKING
            if self._check.matches(readings, 0):
                self.doubt(readings.indices[self._check.start_of_mismatch(readings) :])
                self._writer.log("checked", "Sample and alignment are unchanged.")
            elif not self._just_referenced:
                raise self._slipped(readings)
            else:
                self.rule_out_others()
                cause = "Earlier positions no longer read the same: the sample or the alignment has changed."
                self._control.ask(Question("changed", cause, "Leave all readings so far out, and take them again?"))
                self._writer.log("changed", cause)
                self.doubt(readings.indices)
        self._unverified = self._just_referenced = self._just_resumed = False

    def check_for_slip(self, only_if_suspect: bool = False) -> None:
        """`only_if_suspect` follows a revisit, and costs no bench time unless that reads differently."""
        readings = self._comparable()
        if len(readings) < slip_check.READINGS_TO_CHECK or (
            only_if_suspect and not slip_check.revisit_is_suspect(readings)
        ):
            return
        self._control.state = State.CHECKING
        if not self._check.matches(readings, 0):
            raise self._slipped(readings)

    def _slipped(self, readings: slip_check.Compared) -> SlipError:
        self.rule_out_others()
        self._stepper.at_fault = None
        self._unverified = True
        if self._just_resumed:
            # Anything may have happened since the last reading. Only a check from a new reference can tell what.
            cause = "Earlier positions no longer read the same: either this is another sample, or the stage is off."
            self._reference.lost = cause
        else:
            cause = "Earlier positions no longer read the same: the stage lost steps, or the sample moved."
            self._reference.lost = cause
            self.doubt(readings.indices[self._check.start_of_slip(readings) :])
        return SlipError(cause)

    def recover(self, fault: UserError) -> None:
        """Return once the cause is out of the way. `find_reference` and `verify_unchanged` follow."""
        self._writer.log("fault", str(fault))
        self._stepper.segment += 1
        if isinstance(fault, StrayedError):
            return
        self.faults_in_a_row += 1
        if isinstance(fault, StorageError | SignalError):
            self._control.ask(Question("fault", str(fault), "Try again?"))
            self._writer.retry()
            return
        if self._stepper.at_fault is self._devices.stage:
            self._devices.stage.halt()
            self._positioner.forget_position()
            self._unverified = True
        if setting := self._setting_at_fault:
            setting.value = None
            if setting.axis:
                setting.axis.halt()
        elif isinstance(fault, PositionLostError):
            self._reference.lost = str(fault)
        unattended = self.faults_in_a_row < _FAULTS_IN_A_ROW
        patience_s = (self._writer.scan.recipe.reconnect_s or 0) if unattended else 0
        mended = unattended and isinstance(fault, PositionLostError) and self._resynchronised()
        remaining = None if mended else self._reconnect(patience_s) if patience_s else fault
        while remaining:
            self._control.ask(Question("fault", str(remaining), "Reconnect and go on?"))
            remaining = self._reconnect(0)
        self._control.checkpoint()

    @property
    def _setting_at_fault(self) -> HeldSetting | None:
        return next((each for each in self._devices.settings.values() if each is self._stepper.at_fault), None)

    def _resynchronised(self) -> bool:
        try:
            (self._setting_at_fault or self._devices.stage).resynchronise()
        except DeviceError:
            return False
        return True

    def _reconnect(self, patience_s: float) -> UserError | None:
        """What still stands in the way after trying for so long, in real time."""
        self._control.state = State.RECONNECTING
        deadline = time.monotonic() + patience_s
        while True:
            try:
                setting = self._setting_at_fault
                if self._stepper.at_fault is self._devices.stage or (setting and setting.shares_the_stages_link):
                    self._devices.reconnect_stage()
                    self._devices.stage.resynchronise()
                elif not setting:
                    self._devices.reconnect_detector()
                if setting:
                    setting.resynchronise()
            except UserError as error:
                if time.monotonic() >= deadline and not isinstance(error, HaltedError):
                    return error
                self._control.halted.wait(_RECONNECT_EVERY_S)
                self._control.checkpoint()
            else:
                self._writer.log("reconnected", "The instrument answers again.")
                return None

    def _consent(self, question: Question, given: bool) -> None:
        if not given:
            self._control.ask(question, self._jog)
        self._control.checkpoint()

    def _jog(self, by: Point) -> Point:
        if not self._positioner.jog(by):
            self._writer.log("refused", "That jog would take the stage past the end of its travel.")
        return self._devices.stage.status().position

    def _comparable(self) -> slip_check.Compared:
        readings, indices = self._writer.scan.readings, np.flatnonzero(self._writer.scan.is_usable)
        if len(indices) > slip_check.RUN and readings.store:
            from maskraster.app.tds.gauge import LEARNED_FROM, gauge_of

            if (first := indices[:LEARNED_FROM].tolist()) != self._gauged_by:
                self._gauged, self._gauged_by = gauge_of(readings.take(np.array(first))), first
        return slip_check.Compared(readings, indices, self._gauged)

    def doubt(self, indices: Sequence[int] | np.ndarray) -> None:
        if len(indices):
            self._writer.flag(indices, Flag.POSITION_DOUBTFUL)
            self._control.goal = None  # it was judged with these readings
            self._writer.log("doubt", f"The last {len(indices)} readings are flagged and will be taken again.")

    def _read_again(self, run: Sequence[Reading]) -> list[float]:
        self._stepper.pause_if_asked()
        return [reading.value for reading in self._gauged(read_again(self._stepper, run))]
