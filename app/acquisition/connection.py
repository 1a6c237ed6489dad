"""Holds a rig's instruments from one use to the next, so that the stage homes once.

The stage stays connected, since its position lives in the link to it. The detector is opened for each use and keeps
only its lock in between: its front panel is then free, and each scan finds it as the operator left it.
"""

import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from maskraster.app.acquisition.devices import Devices, Reference, addresses_of
from maskraster.app.common.home import exclusive
from maskraster.app.files.scan_geometry import ScanGeometry, geometry_of
from maskraster.config.clock import Clock, WallClock
from maskraster.config.errors import UserError
from maskraster.config.rig import BY_HAND, OWN_OBJECT, STAGE_ADJUSTMENTS, FurtherSetting, Instrument, Rig
from maskraster.config.series import SettingLimits
from maskraster.drivers.catalogue import checked_settings, driver_named
from maskraster.drivers.detector import Detector, DetectorInfo
from maskraster.drivers.errors import DeviceError, HaltedError
from maskraster.drivers.stage import Stage, StageInfo

if TYPE_CHECKING:
    from maskraster.app.acquisition.further_settings import Functions, HeldSetting
    from maskraster.simulators.rig import SimulatedRig

_LONG_WAIT_S = 1.0
"""A shorter wait is over before the detector could be opened again."""


class AbandonedError(HaltedError):
    """A reading was given up halfway. The detector must be opened again."""


class Connection:
    """It connects when it is first used, and moves nothing. A dry run in between leaves a real rig connected."""

    def __init__(self, home: bool = False, home_simulated: bool = False) -> None:
        """`home` agrees in advance to the first homing, and `home_simulated` to that of a simulated stage alone."""
        self._holds = {False: _Hold(home), True: _Hold(home or home_simulated)}
        self._in_use = threading.Lock()
        self._in_a_series = False

    def holds(self, simulated: bool) -> bool:
        """Whether a real stage is connected, or a simulated one."""
        return self._holds[simulated].stage is not None

    def holds_stage_of(self, rig: Rig) -> bool:
        hold = self._holds[rig.simulated]
        return hold.stage is not None and hold.wiring == _wiring(rig.stage)

    def settings_left(self, rig: Rig) -> dict[str, float]:
        """The values at which earlier uses have left this rig's further settings. It asks no instrument."""
        left = self._holds[rig.simulated].left.items() if self.holds_stage_of(rig) else ()
        return {name: at for name, (wiring, at) in left if at is not None and wiring == _wiring(rig.settings.get(name))}

    @contextmanager
    def use(
        self,
        rig: Rig,
        geometry: ScanGeometry | None = None,
        *,
        scene: np.ndarray | None = None,
        stage: Stage | None = None,
        detector: Detector | None = None,
        wake: threading.Event | None = None,
        settings: Collection[str] = (),
        functions: Functions | None = None,
    ) -> Iterator[Devices]:
        """Have the instruments, set as `rig` says. Leaving by an exception halts the stage.

        Parameters
        ----------
        rig
            Only another controller, or another way of reaching it, connects the stage anew.
        geometry, scene
            They replace the rig's.
        stage, detector
            A lab's own objects, in the place of the rig's instruments.
        wake
            Once it is set, a driver's long wait for a reading ends in `AbandonedError`.
        settings, functions
            The further settings to connect too, and the functions for those whose driver is python.

        Raises
        ------
        UserError
            If an instrument is in use, does not answer or refuses its settings. A stage that answers stays connected.
        """
        with self._alone():
            hold = self._holds[rig.simulated]
            hold.wake = wake
            devices = hold.ready(rig, geometry or geometry_of(rig), scene, stage, detector)
            try:
                devices.settings = {name: hold.ready_setting(name, functions or {}) for name in settings}
                for name, setting in devices.settings.items():
                    setting.left_at = self.settings_left(rig).get(name)
                yield devices
            except BaseException:
                devices.halt()
                raise
            finally:
                hold.stage_info, hold.detector_info = devices.stage_info, devices.detector_info
                for name, setting in devices.settings.items():
                    if setting.spec.driver != BY_HAND:  # the operator changes those without telling
                        hold.left[name] = _wiring(rig.settings[name]), setting.left_at
                hold.goes_on = self._in_a_series
                if not self._in_a_series:
                    hold.stand_by()

    @contextmanager
    def for_a_series(self) -> Iterator[None]:
        """Keep the detector open between uses too, and the further settings at their values."""
        self._in_a_series = True
        try:
            yield
        finally:
            self._in_a_series = False
            with self._in_use:
                for hold in self._holds.values():
                    hold.stand_by()

    def forget_origin(self) -> None:
        """The next scan on a real rig asks again for an origin that is set by hand."""
        self._holds[False].reference.origin_mm = None

    def close(self) -> None:
        """Release the instruments and their locks, once any use has ended. It may be used again afterwards."""
        with self._in_use:
            for hold in self._holds.values():
                hold.close()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._in_use.acquire(blocking=False):
            raise UserError("The rig is in use. Wait for the scan to end, or stop it.")
        try:
            yield
        finally:
            self._in_use.release()


@contextmanager
def open_devices(
    rig: Rig, geometry: ScanGeometry | None = None, *, connection: Connection | None = None, **parts: Any
) -> Iterator[Devices]:
    """One use of `connection`, or of a connection that ends with it. `parts` are the keywords of `Connection.use`."""
    with ExitStack() as stack:
        connection = connection or stack.enter_context(closing(Connection()))
        yield stack.enter_context(connection.use(rig, geometry, **parts))


class _Hold:
    """The instruments of one bench, real or simulated. An instrument's source is its table, or the lab's object."""

    stage_info: StageInfo
    detector_info: DetectorInfo
    _detector_as_found: DetectorInfo
    _wired: Rig

    def __init__(self, home: bool) -> None:
        self.stage: Any = None
        self.reference = Reference(agreed=home)
        self.goes_on = False
        """Between the scans of a series nothing is asked of the instruments: only a scan can recover from a fault."""
        self.wiring: object = None
        self.wake: threading.Event | None = None
        self.left: dict[str, tuple[object, float | None]] = {}
        """For each further setting that was used, its wiring and the value that it was left at."""
        self._detector_was_open, self._home = False, home
        self._settings: dict[str, HeldSetting] = {}
        self._consent_used: set[str] = set()
        """The further settings for which `home` no longer counts."""
        self._detector: Detector | None = None
        self._stage_source: Instrument | Stage | None = None
        self._detector_source: Instrument | Detector | None = None
        self._simulator: SimulatedRig | None = None
        self._clock: Clock = WallClock()
        self._locks: dict[str, ExitStack] = {}

    def ready(
        self, rig: Rig, geometry: ScanGeometry, scene: np.ndarray | None, stage: Stage | None, detector: Detector | None
    ) -> Devices:
        for role, own in (("stage", stage), ("detector", detector)):
            if not own:
                _driver_settings(role, getattr(rig, role))
        if rig.settings:
            from maskraster.app.acquisition.further_settings import setter_settings

            for name in rig.settings:
                setter_settings(name, rig)
        wired = rig
        if rig.simulation:
            from maskraster.simulators.scenes import load_scene

            scene = load_scene(rig.simulation.scene) if scene is None else scene
            wired = self._simulate(rig, geometry, scene)
        try:
            self._lock(wanted := addresses_of(wired))
            if not self.goes_on:
                self._ready_stage(stage or wired.stage)
                self.wiring = _wiring(rig.stage)
                self._ready_detector(detector or wired.detector)
        finally:
            if not self.stage:
                self.close()
        for address in self._locks.keys() - wanted:
            self._locks.pop(address).close()
        self._wired = wired
        self._close_settings(
            [name for name, held in self._settings.items() if _wiring(held.spec) != _wiring(wired.settings.get(name))]
        )
        assert self._detector
        instruments = self.stage, self._detector, self._clock, self.stage_info, self.detector_info
        return Devices(rig, geometry, *instruments, self._detector_as_found, self.reference, self._simulator, scene)

    def ready_setting(self, name: str, functions: Functions) -> HeldSetting:
        from maskraster.app.acquisition.further_settings import HeldSetting, setter_for

        spec = self._wired.settings[name]
        if held := self._settings.get(name):
            held.spec = spec
            if not self.goes_on:  # it ends an earlier halt, and shows whether the controller was restarted
                held.resynchronise()
            return held
        functions = self._simulator.stand_ins() if self._simulator else functions
        setter = setter_for(name, self._wired, self.stage, self._clock, functions)
        held = HeldSetting(name, spec, setter, self._home and name not in self._consent_used)
        with ExitStack() as unless_it_answers:
            unless_it_answers.callback(setter.close)
            held.resynchronise()
            unless_it_answers.pop_all()
        self._settings[name] = held
        return held

    def stand_by(self) -> None:
        """Undo what a use has set on the instruments."""
        self.goes_on = False
        self._close_settings([name for name, held in self._settings.items() if not held.axis])
        with suppress(DeviceError):
            if put_back := getattr(self.stage, "put_speed_back", None):
                put_back()
        if self._detector is not self._detector_source:
            self._close_detector()
        elif self._detector and self.detector_info != (found := self._detector_as_found) and found.free_filters:
            try:
                self.detector_info = self._detector.set_filter(found.time_constant_s, found.poles)  # type: ignore[attr-defined]
            except DeviceError:
                self._close_detector()

    def close(self) -> None:
        simulator, locks, self.goes_on = self._simulator, self._locks, False
        self._simulator, self._locks, self._detector_was_open = None, {}, False
        with ExitStack() as stack:
            if simulator:
                stack.push(simulator)
            for lock in locks.values():
                stack.push(lock)
            stack.callback(self._close_stage)
            self._close_detector()

    def _simulate(self, rig: Rig, geometry: ScanGeometry, scene: np.ndarray) -> Rig:
        from maskraster.simulators.rig import SimulatedRig

        cells = geometry.plate.cells if geometry.plate else None
        if not (self._simulator and self._simulator.rearranged(rig, cells, scene, geometry.region)):
            self.close()
            self._simulator = SimulatedRig(rig, cells, scene, geometry.region).__enter__()
        self._clock = self._simulator.clock
        self._clock.sleep(0)  # it runs freely until someone waits, and drivers time their links on connecting
        return self._simulator.rig

    def _lock(self, addresses: dict[str, str]) -> None:
        for key in sorted(addresses.keys() - self._locks):
            refusal = f"Another scan or program is using {addresses[key]}. A console lets go of it with Disconnect."
            (lock := ExitStack()).enter_context(exclusive(key, refusal))
            self._locks[key] = lock

    def _ready_stage(self, source: Instrument | Stage) -> None:
        if source != self._stage_source and not (
            _wiring(source) == _wiring(self._stage_source) and hasattr(self.stage, "adjust")
        ):
            self._close_stage()
            stage = self._built("stage", source)
            with ExitStack() as unless_it_answers:
                unless_it_answers.callback(stage.close)
                self.stage_info = stage.connect()
                unless_it_answers.pop_all()
            self.stage, self._stage_source = stage, source
            return
        try:
            self.stage.resynchronise()  # it shows whether the controller was restarted in the meantime
        except DeviceError:
            self.stage.close()
            self.stage_info = self.stage.connect()
            self.reference.link_was_broken(self.stage_info)
        if isinstance(source, Instrument) and source != self._stage_source:
            self.stage_info, self._stage_source = self.stage.adjust(_driver_settings("stage", source)), source

    def _ready_detector(self, source: Instrument | Detector) -> None:
        if source == self._detector_source:
            return
        self._close_detector()
        self._detector = detector = self._built("detector", source)
        try:
            self.detector_info = self._detector_as_found = detector.connect()
        except BaseException:
            self._close_detector()
            raise
        self._detector_source, self._detector_was_open = source, True

    def _built(self, role: str, source: Any) -> Any:
        if not isinstance(source, Instrument):
            return source
        settings, clock = _driver_settings(role, source), self._clock
        if role == "detector":
            clock = _Abandonable(clock, self.wake) if self.wake else clock
            if self._detector_was_open:
                settings = settings.model_copy(update=getattr(settings, "ON_RECONNECTING", {}))
        return driver_named(role, source.driver)(settings, clock)

    def _close_settings(self, names: list[str]) -> None:
        for name in names:
            if not (held := self._settings.pop(name)).agreed:
                self._consent_used.add(name)
            held.setter.close()

    def _close_stage(self) -> None:
        self._close_settings(list(self._settings))
        stage, self.stage, self._stage_source = self.stage, None, None
        self.reference, self.left = Reference(agreed=self.reference.agreed), {}
        if stage:
            stage.close()

    def _close_detector(self) -> None:
        detector, self._detector, self._detector_source = self._detector, None, None
        if detector:
            detector.close()


class _Abandonable:
    def __init__(self, clock: Clock, wake: threading.Event) -> None:
        self.now, self._clock, self._wake = clock.now, clock, wake

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        if seconds < _LONG_WAIT_S:
            self._clock.sleep(seconds, wake)
            return
        self._clock.sleep(seconds, self._wake)
        if self._wake.is_set():
            raise AbandonedError("The reading was given up.")


def _wiring(source: object) -> object:
    """An instrument's table without what can change while it stays connected."""
    if isinstance(source, FurtherSetting):
        return source.model_dump(exclude=SettingLimits.model_fields.keys() - {"unit"}, exclude_none=True)
    return source.model_dump(exclude=set(STAGE_ADJUSTMENTS)) if isinstance(source, Instrument) else source


def _driver_settings(role: str, instrument: Instrument) -> Any:
    if instrument.driver == OWN_OBJECT:
        raise UserError(f"This rig's {role} is a Python object. Run it from a script that passes `{role}=`.")
    return checked_settings(role, instrument)
