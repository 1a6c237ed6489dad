"""A rig that stays connected through a `with` block, so that its stage homes once."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from maskraster.app import api
from maskraster.app.acquisition.connection import Connection
from maskraster.app.acquisition.devices import with_own_objects
from maskraster.app.acquisition.further_settings import Functions
from maskraster.app.acquisition.planning import Plan
from maskraster.app.acquisition.setup_tools import SetupTools
from maskraster.app.acquisition.spot_readings import PointReading
from maskraster.app.common.pixel_grid import XY
from maskraster.app.files.rigs import load_rig, with_simulation
from maskraster.app.files.scan import Scan
from maskraster.app.imaging.picture import Profile
from maskraster.app.series import SeriesImages
from maskraster.config.errors import UserError
from maskraster.config.geometry import Point
from maskraster.config.rig import Rig
from maskraster.drivers.detector import Detector
from maskraster.drivers.stage import Stage

if TYPE_CHECKING:
    from maskraster.app.calibration.procedure import Proposal


def connect(
    rig: api.RigLike = "simulated",
    *,
    home: bool = False,
    ask: api.Ask = None,
    scene: str | Path | None = None,
    speed: float | str | None = None,
    stage: Stage | None = None,
    detector: Detector | None = None,
    functions: Functions | None = None,
) -> ConnectedRig:
    """Connect to a rig, and hold it for any number of scans, calibrations and moves. Nothing moves yet.

    Parameters
    ----------
    home
        Agrees to the first homing. If the stage loses its position later, homing needs consent again.
    rig, ask, scene, speed, stage, detector, functions
        As for `scan`. They hold for all that is done through this connection.

    Returns
    -------
    The connected rig. Use it in a `with` block, or call its `close` in the end.

    Raises
    ------
    UserError
        If a setting is wrong, or an instrument is in use or does not answer.
    """
    loaded = with_simulation(load_rig(rig), scene=None if scene is None else str(scene), speed=speed)
    return ConnectedRig(with_own_objects(loaded, stage, detector), home, ask, stage, detector, functions)


class ConnectedRig:
    """Made by `connect`. Places are (x, y) in millimetres from the rig's origin, as in the image of a raster.

    Each method waits for its end, and raises `UserError` with the cause if it fails. Ctrl-C halts the stage.
    """

    def __init__(
        self,
        rig: Rig,
        home: bool,
        ask: api.Ask,
        stage: Stage | None,
        detector: Detector | None,
        functions: Functions | None,
    ) -> None:
        self._connection, self._closed = Connection(home, home_simulated=True), False
        self._ask, self._functions = ask, functions
        self._own: dict[str, Any] = {"stage": stage, "detector": detector}
        self._tools = SetupTools(self._connection, rig, ask, stage=stage, detector=detector, functions=functions)
        try:
            self._tools.devices()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{self.rig.name}, {'closed' if self._closed else 'connected'}>"

    def close(self) -> None:
        """Release the instruments."""
        self._closed = True
        self._tools.release()
        self._connection.close()

    @property
    def rig(self) -> Rig:
        """Assign another one, such as a calibration's `rig`, to apply it at once. The stage stays homed."""
        return self._tools.rig

    @rig.setter
    def rig(self, rig: api.RigLike) -> None:
        self._by_hand().change(with_own_objects(load_rig(rig), **self._own))

    def change(self, **settings: Any) -> None:
        """Apply settings at once, as in `change(detector={"sensitivity_v": 0.1})`. The rig's file stays as it is."""
        self.rig = self.rig.with_settings(**settings)

    def scan(self, path: str | Path, **settings: Any) -> Scan:
        """Take a scan, with the keywords of `maskraster.app.scan`."""
        self._tools.show_sample_of(scan := api.scan(path, self.rig, **self._lent(settings)))
        return scan

    def resume(self, path: str | Path, **settings: Any) -> Scan:
        """Go on with a scan of this rig, with the keywords of `maskraster.app.resume`."""
        self._tools.show_sample_of(scan := api.resume(path, rig=self.rig, **self._lent(settings)))
        return scan

    def scan_series(self, path: str | Path, **settings: Any) -> SeriesImages:
        """Take a series, with the keywords of `maskraster.app.scan_series`."""
        return api.scan_series(path, self.rig, **self._lent(settings))

    def resume_series(self, path: str | Path, **settings: Any) -> SeriesImages:
        """Go on with a series of this rig, with the keywords of `maskraster.app.resume_series`."""
        return api.resume_series(path, rig=self.rig, **self._lent(settings))

    def calibrate(self, name: str, **settings: Any) -> "Proposal":  # noqa: UP037 (as in `api`)
        """Carry out a calibration, with the keywords of `maskraster.app.calibrate`."""
        return api.calibrate(name, self.rig, **self._lent(settings, without="functions"))

    def plan(self, **recipe: Any) -> Plan:
        """Plan a scan without taking it."""
        return api.plan(self.rig, **self._lent(recipe, without="ask"))

    @property
    def stage_mm(self) -> Point:
        """Where the stage is, in its own axes."""
        return self._by_hand().status().position

    def home(self) -> None:
        """Home the stage now. Calling it is consent. A stage without switches stays, and accepts its position."""
        self._by_hand().home()

    def jog(self, x_mm: float = 0.0, y_mm: float = 0.0) -> None:
        """Move by so much along the stage's own axes."""
        self._by_hand().jog(x_mm, y_mm)

    def go_to(self, x_mm: float, y_mm: float, *, stage_axes: bool = False) -> None:
        """Move to a place, or with `stage_axes` to a position in the stage's own axes."""
        if stage_axes:
            self._by_hand().move_stage(Point(x_mm, y_mm))
        else:
            self._by_hand().go_to(x_mm, y_mm)

    def set_origin(self) -> None:
        """Row 0, column 0 is where the stage stands. `save_rig` keeps that for a stage with home switches."""
        position = self._by_hand().set_origin()
        if self._tools.devices().stage_info.can_home:
            self.change(geometry={"origin_mm": position, "offset_mm": (0, 0)})

    def set(self, name: str, value: float) -> float | None:
        """Bring one of the rig's further settings to a value, and let it settle. Returns its read-back, if any."""
        return self._by_hand().set(name.lower(), value)

    def read(self) -> PointReading:
        """Wait for the detector to settle, and read it where the stage stands."""
        return self._by_hand().read()

    def line(
        self, start: XY, end: XY, step: float, on_point: Callable[[PointReading], object] = lambda _: None
    ) -> Profile:
        """Scan a line, stopping at each point.

        Parameters
        ----------
        start, end
            Its ends, which are both read.
        step
            The largest distance between two points, in millimetres.
        on_point
            It is given each reading as it comes, with its trace if it has one.

        Returns
        -------
        The readings against the distance, with the `width` of a peak at half height. `save_curves` writes them.
        """
        tools = self._by_hand()
        tools.scan_line(line := tools.plan_line(start, end, step), on_point)
        return line.profile()

    def _by_hand(self) -> SetupTools:
        if self._closed:
            raise UserError("The connection to the rig is closed. Connect again.")
        return self._tools

    def _lent(self, settings: dict[str, Any], without: str = "") -> dict[str, Any]:
        self._by_hand().release()
        held = {"ask": self._ask, "functions": self._functions, **self._own, "connection": self._connection}
        return {name: value for name, value in held.items() if name != without} | settings
