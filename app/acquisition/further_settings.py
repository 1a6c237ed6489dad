"""A rig's further settings, connected: each is brought to a value, and tells whether it still has it."""

import math
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from maskraster.config.clock import Clock
from maskraster.config.errors import UserError
from maskraster.config.model import Model, validated
from maskraster.config.rig import BY_HAND, OF_THE_STAGE, OWN_OBJECT, FurtherSetting, Rig
from maskraster.drivers.axis_stage import AxisStage
from maskraster.drivers.catalogue import checked_settings, driver_named, driver_names
from maskraster.drivers.errors import DeviceError
from maskraster.drivers.link import LinkSettings
from maskraster.drivers.setters import AxisSetter, FunctionSetter, ScpiSetter, Setter

Functions = Mapping[str, Callable[[float], object] | tuple[Callable[[float], object], Callable[[], float]]]
"""For a setting's name, the function that sets it, or that and the one that reads it back."""
_FIRST_POLL_S, _SLOWEST_POLL_S = 0.05, 1.0


class HeldSetting:
    def __init__(self, name: str, spec: FurtherSetting, setter: Setter, agreed: bool) -> None:
        self.name, self.spec, self.setter = name, spec, setter
        self.axis = setter if isinstance(setter, AxisSetter) else None
        self.agreed = agreed
        """Consent in advance to its first homing."""
        self.value: float | None = None
        """What it was brought to, as long as that is known to hold."""
        self.left_at: float | None = None
        """What it was last brought to, in this use or an earlier one, unless it has been moved or doubted since."""
        self.found: float | None = None
        """The last read-back."""
        self.identity, self._applied = "", False

    @property
    def shares_the_stages_link(self) -> bool:
        return self.spec.driver == OF_THE_STAGE

    def resynchronise(self) -> None:
        """It also connects. What happened to the value in the meantime is not known."""
        self.value, self._applied = None, False
        self.identity = "The operator" if self.spec.driver == BY_HAND else self.setter.connect()
        if self.axis:
            low, high = self.axis.travel_mm
            if self.spec.lowest < low or high < self.spec.highest:
                raise DeviceError(
                    f"The rig lets {self.name} go from {self.spec.lowest:g} to {self.spec.highest:g} mm, but its axis "
                    f"travels from {low:g} to {high:g} mm. Narrow its limits."
                )

    def holds(self) -> bool:
        """Whether it still has the value that it was brought to, as far as it can tell."""
        self.left_at = None
        if self.value is not None and not self._reads(self.value):
            self.value = None
        self.left_at = self.value
        return self.value is not None

    def home(self) -> None:
        """Home its axis, which uses up any consent."""
        assert self.axis
        self.agreed, self.value, self.left_at = False, None, None
        self.axis.home()

    def reach(
        self,
        value: float,
        clock: Clock,
        wait: Callable[[float], None],
        persist: Callable[[Callable[[], Any]], Any] = lambda action: action(),
    ) -> None:
        """Set it, and return once it has settled. Time passes in `wait`, and each exchange goes through `persist`."""
        self.value, self.left_at, self.found, self._applied = None, None, None, False
        spec, poll_s = self.spec, _FIRST_POLL_S
        deadline, settled_at = clock.now() + spec.timeout_s, math.inf

        def is_there() -> bool:
            nonlocal settled_at
            if not self._applied:
                self.setter.apply(value)
                self._applied, settled_at = True, math.inf
            return self._reads(value)

        while True:
            there, now = persist(is_there), clock.now()
            settled_at = min(settled_at, now + spec.settling_s) if there else math.inf
            if now >= settled_at:
                self.value = self.left_at = value
                return
            if not there and now > deadline:
                raise DeviceError(
                    f"After {spec.timeout_s:g} s, {self.name} still reads {self.reads or 'nothing'} instead of "
                    f"{spec.shown(value)}. Check its instrument, or widen its tolerance or timeout_s in the rig."
                )
            wait(min(poll_s, settled_at - now + 1e-9))
            poll_s = min(2 * poll_s, _SLOWEST_POLL_S)

    @property
    def reads(self) -> str:
        return "" if self.found is None or math.isnan(self.found) else self.spec.shown(self.found)

    def _reads(self, value: float) -> bool:
        self.found = self.setter.read()
        self._applied &= self.found is None or not math.isnan(self.found)
        return self.found is None or abs(self.found - value) <= self.spec.leeway


class _FunctionNames(Model):
    function: str | None = None
    read_back: str | None = None


def setter_settings(name: str, rig: Rig) -> Any:
    """The rest of a further setting's table as its driver's model. Raises `UserError` if something is wrong in it."""
    spec, where = rig.settings[name], f"The rig's [settings.{name}]"
    if spec.driver in (BY_HAND, OWN_OBJECT):
        return validated(Model if spec.driver == BY_HAND else _FunctionNames, spec.settings, where)
    for role in ("stage", "detector"):
        taken = (str(value).lower() for key, value in getattr(rig, role) if key.endswith("address"))
        if str(spec.settings.get("address")).lower() in taken:
            remedy = f'For an axis of that controller, write driver = "{OF_THE_STAGE}" and leave the address out'
            raise UserError(f"{where} has the address of the {role}. {remedy if role == 'stage' else 'Give its own'}.")
    if spec.driver == "scpi":
        return validated(ScpiSetter.Settings, spec.settings, where)
    return _axis_settings(spec, rig, where)


def setter_for(name: str, rig: Rig, stage: object, clock: Clock, functions: Functions) -> Setter:
    """Not connected yet."""
    spec, settings = rig.settings[name], setter_settings(name, rig)
    if spec.driver == "scpi":
        return ScpiSetter(name, settings)
    if spec.driver not in (BY_HAND, OWN_OBJECT):
        shared = spec.driver == OF_THE_STAGE
        axis = driver_named("stage", rig.stage.driver if shared else spec.driver)(settings, clock)
        axis.keep_one_axis(name, stage if shared else None)
        return AxisSetter(axis, clock)
    if given := functions.get(name):
        return FunctionSetter(name, *given) if isinstance(given, tuple) else FunctionSetter(name, given)
    if spec.driver == BY_HAND:
        return FunctionSetter(name, lambda _: None)
    if not settings.function:
        raise UserError(
            f"{name} is set by a Python function. Pass it from a script as functions={{{name!r}: ...}}, or name it as "
            "`function` in the rig. A stored scan never names one: resume it with --rig."
        )
    return FunctionSetter(name, _imported(settings.function), settings.read_back and _imported(settings.read_back))


def _axis_settings(spec: FurtherSetting, rig: Rig, where: str) -> Any:
    """Those of a stage whose X is this axis."""
    shared = spec.driver == OF_THE_STAGE
    driver = rig.stage.driver if shared else spec.driver
    if driver not in driver_names("stage") and not shared:
        known = ", ".join(["scpi", OF_THE_STAGE, OWN_OBJECT, BY_HAND])
        raise UserError(f"{where}: there is no driver {driver!r}. Choose one of {known}, or a stage's driver.")
    if driver == OWN_OBJECT or not issubclass(kind := driver_named("stage", driver), AxisStage):
        raise UserError(f"{where}: the driver {driver} has no further axis. Set it through a Python function.")
    if spec.unit not in ("", "mm") or spec.settings.get("home_switches") is False:
        raise UserError(f"{where}: an axis counts in mm, and needs a home switch.")
    own = {
        f"x_{key}" if f"x_{key}" in kind.Settings.model_fields else key: value for key, value in spec.settings.items()
    }
    stage = checked_settings("stage", rig.stage) if shared else None
    link = {key: getattr(stage, key) for key in LinkSettings.model_fields} if stage else {}
    # The model asks for a Y that differs from X.
    settings = validated(kind.Settings, own | link | {"y_address": "none"}, where).model_copy(
        update={"y_address": None}
    )
    if stage and settings.channels[0] in stage.channels[: 1 if stage.y_address else 2]:
        raise UserError(f"{where} names an axis that moves the scan. Give its own axis, device or bay.")
    return settings


def _imported(name: str) -> Any:
    try:
        return resolve_name(name)
    except Exception as error:  # a lab's own code may fail in any way
        raise UserError(f"Cannot load the function {name}: {error}. Its module must be on PYTHONPATH.") from error
