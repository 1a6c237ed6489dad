"""`maskraster hand`: the set-up tools, on one connection."""

import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maskraster.app.cli.jogging import JOG_HELP, jog_in
from maskraster.app.cli.options import numbers_in
from maskraster.app.cli.scanning import Home, Speed, Traffic
from maskraster.config.errors import UserError

if TYPE_CHECKING:
    from maskraster.app.acquisition.setup_tools import SetupTools

_METER_EVERY_S = 0.2
_STEPS = {
    "home": "homes the stage",
    "go X:Y": "goes to a place, in mm from the origin",
    "stage X:Y": "goes to a position in the stage's own axes",
    "origin": "sets the origin where the stage stands",
    "read": "reads the detector once it has settled",
    "watch": "reads it until Ctrl-C",
    "line X0:Y0:X1:Y1 STEP [FILE]": "scans a line, and writes it as a table or a figure",
    "trace FILE": "writes a spectrometer's trace",
    "spectrum FILE": "writes its spectrum",
    "detector NAME=VALUE": "changes a setting of the detector, such as averages=5",
    "set NAME=VALUE": "brings a further setting of the rig to a value",
    "save [FILE]": "saves the rig, with its new origin and settings",
}
_HELP = "\n".join([JOG_HELP, *(f"{step} {meaning}" for step, meaning in _STEPS.items())])


def hand(
    steps: Annotated[
        list[str] | None, typer.Argument(metavar='["go 5:10" read ...]', help="Left out, they are asked for.")
    ] = None,
    rig: Annotated[str, typer.Option(metavar="FILE|PRESET", help="The rig.")] = "simulated",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Work this rig on emulators of its instruments.")] = False,
    scene: Annotated[str | None, typer.Option(metavar="NAME|PICTURE", help="Simulated rigs: the sample.")] = None,
    region: Annotated[
        str | None, typer.Option(metavar="WxH[+X+Y]", help="Simulated rigs: no mask, and the sample covers this.")
    ] = None,
    speed: Speed = None,
    home: Home = False,
    traffic: Traffic = None,
) -> None:
    """Move the stage by hand, read a point or scan a line. The step `help` lists the others."""
    from maskraster.app.acquisition.connection import Connection
    from maskraster.app.acquisition.setup_tools import SetupTools
    from maskraster.app.api import rig_and_recipe
    from maskraster.app.common.signals import on_being_told_to_end
    from maskraster.app.files.rigs import dry_run_of, load_rig
    from maskraster.drivers.traffic import logging_traffic

    loaded = dry_run_of(load_rig(rig)) if dry_run else load_rig(rig)
    loaded, recipe = rig_and_recipe(loaded, scene, speed, None, {"region": region, "step": region and 0.25})
    typed = bool(sys.stdin and sys.stdin.isatty())
    on_being_told_to_end(signal.default_int_handler)
    with logging_traffic(traffic), closing(Connection(home, home_simulated=True)) as connection:
        tools = SetupTools(connection, loaded, (lambda asked: typer.confirm(str(asked), err=True)) if typed else None)
        tools.region, session = recipe.region, _Session(tools, rig)
        try:
            tools.devices()
            if typed and not steps:
                session.converse()
            else:
                session.carry_out(steps or sys.stdin or ())
        except KeyboardInterrupt:
            raise typer.Exit(130) from None
        finally:
            tools.release()


class _Session:
    def __init__(self, tools: SetupTools, source: str) -> None:
        self._tools, self._source = tools, source
        self._changes: dict[str, dict[str, object]] = {"geometry": {}, "detector": {}}

    def carry_out(self, steps: Iterable[str]) -> None:
        """All are looked over before the first one moves anything."""
        for step in [self._parsed(step) for step in steps if step.strip()]:
            step()

    def converse(self) -> None:
        from maskraster.app.mistakes import MISTAKES

        typer.echo(f"{_HELP}\nCtrl-C halts a step, and `quit` ends.", err=True)
        for step in _typed_steps():
            try:
                self._parsed(step)()
            except MISTAKES as error:
                typer.echo(f"Error: {error}", err=True)
            except KeyboardInterrupt:
                typer.echo("Halted.", err=True)

    def _parsed(self, step: str) -> Callable[[], object]:
        tools = self._tools
        if jog := jog_in(step):
            return self._then_tell(lambda: tools.jog(*jog))
        try:
            name, *words = shlex.split(step.replace("\\", "/"))
        except ValueError:
            raise UserError(f"The step {step.strip()!r} has a quotation mark that is not closed.") from None
        match name.lower(), words:
            case "help", []:
                return lambda: typer.echo(_HELP)
            case "home", []:
                return self._then_tell(tools.home)
            case "go" | "stage" as axes, [place]:
                from maskraster.config.geometry import Point  # not for --help

                x_mm, y_mm = numbers_in(place, "The place", "X:Y") or ()
                move = tools.go_to if axes == "go" else lambda *at: tools.move_stage(Point(*at))
                return self._then_tell(lambda: move(x_mm, y_mm))
            case "origin", []:
                return self._set_origin
            case "read", []:
                return lambda: typer.echo(tools.read())
            case "watch", []:
                return self._watch
            case "line", [ends, step_mm, *files] if len(files) < 2:
                return self._line(ends, step_mm, _curve_files(files))
            case "trace" | "spectrum" as curve, [file]:
                return self._curve(curve, *_curve_files([file]))
            case "detector", [_, *_] if all("=" in word for word in words):
                return lambda: self._change("detector", dict(map(_setting, words)))
            case "set", [pair] if "=" in pair:
                return self._set(*pair.lower().split("=", 1))
            case "save", [] | [_]:
                return lambda: self._save(*words)
        raise UserError(f"{step.strip()!r} is not a step. These are:\n{_HELP}")

    def _then_tell(self, move: Callable[[], None]) -> Callable[[], None]:
        from maskraster.drivers.motion import describe

        def step() -> None:
            move()
            position = self._tools.status().position
            at = self._tools.from_origin(position)
            place = ", which is x {:.3f} mm, y {:.3f} mm from the origin".format(*at) if at else ""
            typer.echo(f"The stage is at {describe(position)}{place}.", err=True)

        return step

    def _set_origin(self) -> None:
        position = self._tools.set_origin()
        if self._tools.devices().stage_info.can_home:
            self._change("geometry", {"origin_mm": position, "offset_mm": (0, 0)})
            typer.echo(f"The origin is at {tuple(position)} mm. The step `save` keeps it.", err=True)
        else:
            typer.echo(
                "The origin is here until this command ends. Without home switches, a scan asks for it.", err=True
            )

    def _set(self, name: str, typed: str) -> Callable[[], None]:
        (value,) = numbers_in(typed, name, "VALUE") or ()
        self._tools.rig.require_allowed(name, value)
        return lambda: typer.echo(self._tools.set_in_words(name, value))

    def _watch(self) -> None:
        with suppress(KeyboardInterrupt):
            while True:
                typer.echo(self._tools.read(settled=False))
                time.sleep(_METER_EVERY_S)

    def _line(self, ends: str, step: str, files: list[Path]) -> Callable[[], None]:
        from maskraster.app.export.graphs import save_curves

        x0, y0, x1, y1 = numbers_in(ends, "The line", "X0:Y0:X1:Y1") or ()
        (step_mm,) = numbers_in(step, "The step", "MM") or ()
        line = self._tools.plan_line((x0, y0), (x1, y1), step_mm)

        def scan() -> None:
            try:
                self._tools.scan_line(line, typer.echo)
            finally:  # a line that was cut short is kept too
                if line.rows:
                    profile = line.profile()
                    for path in files:
                        save_curves(profile, path)
                    typer.echo(" ".join([*profile.notes, *(f"Wrote {path}." for path in files)]), err=True)

        return scan

    def _curve(self, name: str, path: Path) -> Callable[[], None]:
        from maskraster.app.export.graphs import save_curves

        def write() -> None:
            typer.echo(reading := self._tools.read())
            save_curves(getattr(reading, name)(), path)
            typer.echo(f"Wrote {path}.", err=True)

        return write

    def _change(self, table: str, settings: dict[str, object]) -> None:
        self._tools.change(self._tools.rig.with_settings(**{table: settings}))
        self._changes[table] |= settings

    def _save(self, file: str | None = None) -> None:
        from maskraster.app.calibration.procedure import Proposal
        from maskraster.app.files.rigs import load_rig, rig_path

        source, saved = rig_path(self._source), load_rig(self._source)
        if self._tools.rig.simulated and not saved.simulated:
            raise UserError("What a dry run finds is not true of the real rig, so it is not saved.")
        if (path := Path(file or source)).exists() and not path.samefile(source):
            raise UserError(f"{path} exists already, and is not this rig. Choose another name.")
        Proposal(saved.with_settings(**self._changes), {}).save(path, like=source)
        typer.echo(f"Saved in {path}.", err=True)


def _typed_steps() -> Iterator[str]:
    with suppress(typer.Abort):
        while (step := typer.prompt("", prompt_suffix="> ", err=True)).strip().lower() not in ("quit", "exit"):
            if step.strip():
                yield step


def _curve_files(names: list[str]) -> list[Path]:
    from maskraster.app.common.access import checked_suffix
    from maskraster.app.export.formats import CURVE_SUFFIXES

    for path in (paths := [Path(name) for name in names]):
        checked_suffix(path, CURVE_SUFFIXES, "Curves are written as")
        if not path.parent.is_dir():
            raise UserError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    return paths


def _setting(typed: str) -> tuple[str, object]:
    from maskraster.app.desk.rig.fields import number_in

    name, _, text = typed.partition("=")
    return name.lower(), number_in(text)
