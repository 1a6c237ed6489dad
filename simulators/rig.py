"""A rig's dry run: emulators of its own instruments on loopback, in front of a simulated bench."""

import math
from collections.abc import Collection
from functools import partial
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from maskraster.config.errors import UserError
from maskraster.config.recipe import Region
from maskraster.config.rig import BY_HAND, OF_THE_STAGE, OWN_OBJECT, STAGE_ADJUSTMENTS, FurtherSetting, Instrument, Rig
from maskraster.config.simulation import Simulation
from maskraster.simulators.bench import Bench
from maskraster.simulators.clock import SimulatedClock
from maskraster.simulators.emulator import Device
from maskraster.simulators.faults import LASTING_FAULTS, Fault, Injection, Role
from maskraster.simulators.further import FurtherAxis, SetterEmulator, StandIn, affected
from maskraster.simulators.server import Server

_EMULATORS = {
    "grbl": "stages.grbl:GrblEmulator",
    "esp": "stages.esp:EspEmulator",
    "zaber": "stages.zaber:ZaberEmulator",
    "apt": "stages.apt:AptEmulator",
    "gcs": "stages.gcs:GcsEmulator",
    "sr830": "detectors.lockins:SR830Emulator",
    "sr860": "detectors.lockins:SR860Emulator",
    "34401a": "detectors.meters:HP34401AEmulator",
    "3446x": "detectors.meters:TruevoltEmulator",
    "keithley2000": "detectors.meters:Keithley2000Emulator",
    "scpi": "detectors.meters:ScpiEmulator",
    "teraflash": "tds.teraflash:TeraFlashEmulator",
    "scancontrol": "tds.scancontrol:ScanControlEmulator",
}


class SimulatedRig:
    """A context manager. Inside it, drivers built from `rig` with `clock` talk to the emulators.

    The instruments' settings should have passed their drivers' models. `plate_cells` is None in raster mode.
    Ports are numbered upwards from `first_port`, or chosen by the system.
    """

    rig: Rig

    def __init__(
        self,
        rig: Rig,
        plate_cells: np.ndarray | None,
        scene: np.ndarray,
        region: Region | None = None,
        first_port: int = 0,
    ) -> None:
        stage_class, detector_class = _emulator(rig.stage), _emulator(rig.detector)
        self.rig, self._wiring = _with_true_geometry(rig), dict[str, Any]()
        self._hardware = _hardware(rig)
        self._server = Server(first_port)
        self.clock = SimulatedClock(self._server, _speed(rig))
        self.bench = Bench(self.rig, plate_cells, region, self.clock)
        self._scene, self._effects = scene, dict[str, float]()
        self.further: dict[str, Any] = {}
        """By name, what stands for each further setting. Each has its true `value`."""
        self.bench.show(scene)
        stage = rig.stage.settings
        self.controllers: list[Any] = (
            [stage_class(stage, self.bench, (axis,)) for axis in (0, 1)]
            if stage.get("y_address")
            else [stage_class(stage, self.bench)]
        )
        self.detector = detector_class(rig.detector.settings, self.bench)
        self._choice = self.bench.rng("faulty controller")
        self._setters: dict[str, Device] = {}
        for name, spec in rig.settings.items():
            self._add_setting(name, spec)
        if unknown := set(self.bench.simulation.effects.values()) - rig.settings.keys():
            raise UserError(f"The simulation's effects name {', '.join(unknown)}, which is not among [settings].")
        self._follow_settings()

    def _add_setting(self, name: str, spec: FurtherSetting) -> None:
        if spec.driver in (OWN_OBJECT, BY_HAND):
            self.further[name] = StandIn(spec, self._follow_settings)
        elif spec.driver == "scpi":
            self.further[name] = self._setters[name] = SetterEmulator(spec, self.bench, self._follow_settings)
        else:
            self.further[name] = axis = FurtherAxis(self.clock, spec, self._follow_settings)
            as_x = {f"x_{key}" if key in ("axis", "device", "bay") else key: at for key, at in spec.settings.items()}
            if spec.driver != OF_THE_STAGE:
                self._setters[name] = _emulator(spec)(as_x, self.bench, ())
            self._setters.get(name, self.controllers[0]).carry(axis, as_x)  # type: ignore[union-attr]

    def stand_ins(self) -> dict[str, Any]:
        """What to call in the place of the lab's own functions."""

        def turn(stand_in: StandIn, value: float) -> None:
            with self._server.lock:
                stand_in.turn_to(value)

        return {name: partial(turn, each) for name, each in self.further.items() if isinstance(each, StandIn)}

    def _follow_settings(self, new_scene: bool = False) -> None:
        effects: dict[str, float] = {}
        for effect, name in self.bench.simulation.effects.items():
            spec = self.rig.settings[name]
            effects[effect] = round((self.further[name].goal - spec.lowest) / (spec.highest - spec.lowest), 4)
        if new_scene or effects != self._effects:
            self._effects = effects
            self.bench.show(affected(self._scene, effects) if effects else self._scene)

    def __enter__(self) -> Self:
        try:
            addresses = [controller.serve(self._server)["address"] for controller in self.controllers]
            stage = dict(zip(("address", "y_address"), addresses, strict=False))
            if not self.bench.has_switches:  # homing would take it off the mark, with nobody there to bring it back
                stage["home_switches"] = False
            detector = self.detector.serve(self._server)
            further = {name: setter.serve(self._server) for name, setter in self._setters.items()}
        except BaseException:
            self.__exit__()
            raise
        self._wiring = {"stage": stage, "detector": detector, "settings": further}
        self.rig = self.rig.with_settings(**self._wiring)
        self._server.start(self.clock.tick)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.pump()  # a last halt still counts
        with self._server.lock:
            for device in (*self.controllers, self.detector, *self._setters.values()):
                device.close()
        self._server.close()

    def rearranged(self, rig: Rig, plate_cells: np.ndarray | None, scene: np.ndarray, region: Region | None) -> bool:
        """Change plate, sample and pace while the instruments stay on. The streams of chance go on, whatever the seed.

        Returns
        -------
        False if the rig needs other instruments or more travel. This one is then of no further use.
        """
        if _hardware(rig) != self._hardware:
            return False
        rig = _with_true_geometry(rig)
        with self._server.lock:
            needed_mm = self.bench.arrange(rig, plate_cells, region)
            limits_mm = [limits for controller in self.controllers for limits in controller.limits_mm]
            reaches = all(a <= low and high <= b for (a, b), (low, high) in zip(limits_mm, needed_mm, strict=True))
            if not (reaches or self.bench.simulation.mechanics.travel_mm):
                return False
            self._scene = scene
            self._follow_settings(new_scene=True)
            self.detector.settings, self.clock.speed = rig.detector.settings, _speed(rig)
        self.rig = rig.with_settings(**self._wiring)
        return True

    def truth(self) -> np.ndarray:
        """The image that a perfect reconstruction of the raw readings would give."""
        with self._server.lock:
            return self.detector.truth()

    def faults(self, role: Role) -> list[Fault]:
        """Those that this instrument can have."""
        return [fault for fault in Fault if fault in self._devices(role)[0].FAULTS]

    def inject(self, role: Role, fault: Fault, at_s: float | None = None, duration_s: float | None = None) -> Injection:
        """Play a fault now, or at a bench time. With two controllers, the seed picks one."""
        if fault not in self.faults(role):
            raise UserError(f"This {role} cannot have the fault {fault}. Choose one of {', '.join(self.faults(role))}.")
        with self._server.lock:
            now, devices = self.clock.now(), self._devices(role)
            device = devices[self._choice.integers(len(devices))]
            if at_s is None:
                device.inject(fault, duration_s)
            else:
                self.clock.at(at_s, lambda: device.inject(fault, duration_s))
        reported = fault not in getattr(device, "unnoticed", ())
        return Injection(role, fault, now if at_s is None else at_s, duration_s, reported)

    def schedule_faults(
        self, seed: int, count: int, until_s: float, among: Collection[Fault] = tuple(Fault)
    ) -> list[Injection]:
        """Inject random faults between now and a bench time. Those that last end by themselves within 10 s."""
        rng = np.random.default_rng(seed)
        roles = ("stage", "detector", *(name for name, each in self._setters.items() if each is self.further[name]))
        choices = [(role, fault) for role in roles for fault in self.faults(role) if fault in among]
        plan = []
        for at_s in np.sort(rng.uniform(self.clock.now(), until_s, count)).tolist():
            role, fault = choices[rng.integers(len(choices))]
            plan.append(self.inject(role, fault, at_s, rng.uniform(0.5, 10) if fault in LASTING_FAULTS else None))
        return plan

    def mend(self) -> None:
        """Plug the cables back in, and end any overload or loss of reference."""
        with self._server.lock:
            self._server.pump()
            for device in (*self.controllers, self.detector, *self._setters.values()):
                for fault in LASTING_FAULTS & device.FAULTS:
                    device.inject(fault, 0.0)

    def _devices(self, role: Role) -> list[Device]:
        return {"stage": self.controllers, "detector": [self.detector]}.get(role) or [self._setters[role]]


def _with_true_geometry(rig: Rig) -> Rig:
    return rig.with_settings(simulation={"geometry": (rig.simulation or Simulation()).geometry or rig.geometry})


def _speed(rig: Rig) -> float:
    speed = (rig.simulation or Simulation()).speed
    return math.inf if speed == "max" else speed


def _hardware(rig: Rig) -> object:
    """All that the emulators take from a rig once, when they are made."""
    simulation = _with_true_geometry(rig).simulation
    assert simulation and simulation.geometry
    return (
        rig.stage.model_dump(exclude=set(STAGE_ADJUSTMENTS)),
        rig.detector.model_dump(include={"driver", "address", "rs232", "baud", "arrangement"}),
        tuple(rig.detector.settings.get("setup", ())),
        simulation.model_dump(exclude={"scene", "speed", "seed", "geometry", "sample_shift_cells", "sample_turn_deg"}),
        simulation.geometry.model_dump(include={"polarity", "backlash_mm"}),
        rig.geometry.origin_mm is None,
        rig.settings,
        rig.waves.model_dump(exclude={"wavelength_mm"}) | {"coherent": bool(rig.waves.wavelength_mm)},
    )


def _emulator(instrument: Instrument) -> Any:
    if instrument.driver not in _EMULATORS:
        raise UserError(
            f"There is no emulator for the driver {instrument.driver!r}, so this rig has no dry run. "
            f"For one, use a driver among {', '.join(_EMULATORS)}."
        )
    return resolve_name(f"maskraster.simulators.{_EMULATORS[instrument.driver]}")
