"""Rig files and presets."""

import os
import tomllib
from collections.abc import MutableMapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit

from maskraster.app.common.atomic import replacing
from maskraster.app.files.plates import load_plate
from maskraster.config.errors import UserError
from maskraster.config.model import changed, validated
from maskraster.config.rig import Rig
from maskraster.config.waves import Pitch
from maskraster.recon.plates import Plate, make_plate

MAX_RIG_BYTES = 5_000_000
_PRESETS = Path(str(files("maskraster.config") / "presets"))


def preset_names() -> list[str]:
    return sorted(file.stem for file in _PRESETS.glob("*.toml"))


def rig_path(name_or_path: str | Path) -> Path:
    """The file itself, or the preset of that name."""
    path = Path(os.path.expanduser(name_or_path))  # noqa: PTH111 - pathlib's raises for an unknown ~user
    if path.is_file():
        return path
    if (name := str(name_or_path).lower()) in preset_names():
        return _PRESETS / f"{name}.toml"
    raise UserError(f"There is no rig file or preset {str(name_or_path)!r}. The presets: {', '.join(preset_names())}.")


def load_rig(name_or_path: Rig | str | Path) -> Rig:
    """Read a rig.

    Parameters
    ----------
    name_or_path
        A rig file, or a preset's name. A `Rig` is returned as it is.

    Returns
    -------
    The rig. `Rig.with_settings` gives a changed copy.

    Raises
    ------
    UserError
        If there is no such rig, or a setting is wrong. The message names it.
    """
    if isinstance(name_or_path, Rig):
        return name_or_path
    path = rig_path(name_or_path)
    rig = validated(Rig, _lower_keys(tomllib.loads(_toml_text(path))), f"The rig {path.name}")
    if rig.plate.file:
        rig = rig.with_settings(plate={"file": str((path.parent / rig.plate.file).resolve())})
    if rig.simulation and (picture := path.parent / rig.simulation.scene).is_file():
        rig = rig.with_settings(simulation={"scene": str(picture.resolve())})
    return rig


def save_rig(rig: Rig, path: str | Path) -> None:
    """Write a rig file.

    Parameters
    ----------
    rig, path
        The rig and its TOML file. An existing file keeps its comments and layout.

    Raises
    ------
    UserError
        If the file cannot be written, or exists and is not TOML.
    """
    path = Path(path)
    document = tomlkit.parse(_toml_text(path)) if path.exists() else tomlkit.document()
    settings = rig.model_dump(mode="json", exclude_none=True)
    stated = document.get("plate", {}).get("file")
    if stated and str((path.parent / stated).resolve()) == rig.plate.file:
        settings["plate"]["file"] = stated
    _update(document, settings, rig.model_dump(mode="json", exclude_none=True, exclude_defaults=True))
    with replacing(path) as partial:
        partial.write_text(tomlkit.dumps(document), encoding="utf-8")


def plate_of(rig: Rig) -> Plate:
    return load_plate(Path(rig.plate.file)) if rig.plate.file else make_plate(rig.plate.rows, rig.plate.folding)


def dry_run_of(rig: Rig) -> Rig:
    """Put emulators in the place of a rig's instruments.

    Parameters
    ----------
    rig
        Real or simulated.

    Returns
    -------
    The same rig with a simulated bench. Its own drivers talk to the emulators.
    """
    return rig.with_settings(simulation={})


def with_simulation(rig: Rig, **settings: Any) -> Rig:
    """The rig with another scene, speed or seed. Settings of None stay as they are."""
    given = {name: value for name, value in settings.items() if value is not None}
    if not given:
        return rig
    if not rig.simulation:
        raise UserError(f"{rig.name} is a real rig, and {' and '.join(given)} can only be set for a simulated one.")
    return changed(rig, simulation=changed(rig.simulation, "The simulation", **given))


def with_waves(rig: Rig, wavelength_mm: str | None, gap_mm: str | None, pitch_mm: str | None) -> Rig:
    """The rig with other lengths, as they were typed. Those of None stay. Only a simulated plate can change."""
    given = {"wavelength_mm": wavelength_mm, "gap_mm": gap_mm}
    rig = rig.with_settings(waves={name: value for name, value in given.items() if value is not None})
    if pitch_mm is None:
        return rig
    if not rig.simulation:
        raise UserError(f"{rig.name} is a real rig, whose plate has one pitch. Add --dry-run to try another.")
    return rig.with_settings(plate=dict(validated(Pitch, {"pitch_mm": pitch_mm}, "The pitch")))


def _toml_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_RIG_BYTES:
            raise UserError(f"{path} is too large for a rig file: the limit is {MAX_RIG_BYTES // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"Cannot read the rig {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"The rig {path} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"The rig {path} is not valid TOML: {error}. Text goes in quotes (a Windows path in single quotes), "
            "and decimals take a point."
        ) from None
    return text


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): _lower_keys(value) if isinstance(value, dict) else value for key, value in table.items()}
    if len(lowered) < len(table):
        twice = next(key for key in table if key != key.lower() and sum(k.lower() == key.lower() for k in table) > 1)
        raise UserError(f"The rig sets {twice.lower()} twice, in different letter case. Keep one.")
    return lowered


def _update(table: MutableMapping[str, Any], settings: dict[str, Any], unusual: dict[str, Any]) -> None:
    """Make the table say `settings`, adding only the `unusual` ones, which differ from their defaults."""
    for key in set(table) - set(settings):
        del table[key]
    for key, value in settings.items():
        if key not in table:
            if key in unusual:
                table[key] = unusual[key]
        elif isinstance(value, dict) and isinstance(table[key], MutableMapping):
            _update(table[key], value, unusual.get(key, {}))
        elif table[key] != value:
            table[key] = value
