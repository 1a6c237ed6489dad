"""A rig while it is being edited, when it need not be valid yet."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from maskraster.app.desk.rig.fields import Field, fields_of
from maskraster.app.files.rigs import load_rig, plate_of, preset_names
from maskraster.config.errors import UserError
from maskraster.config.geometry import Geometry, Point
from maskraster.config.model import validated
from maskraster.config.rig import PlateSpec, Rig, valid_alignment
from maskraster.config.waves import WaveSetup
from maskraster.drivers.catalogue import checked_settings, driver_named, driver_names
from maskraster.recon.plates import plate_sizes

ROLES = ("stage", "detector")


def driver_choices() -> dict[str, list[str]]:
    return {role: driver_names(role) for role in ROLES}


class Draft:
    def __init__(self, rig: Rig) -> None:
        self.original = rig
        self._saved = rig.model_dump(mode="json", exclude_none=True)
        self.tables: dict[str, Any] = deepcopy(self._saved)

    @property
    def edited(self) -> bool:
        return self.tables != self._saved

    @property
    def voids_alignment(self) -> bool:
        """Whether the rig is aligned, and would not be once it is saved like this."""
        try:
            return bool(valid_alignment(self.original)) and not valid_alignment(validated(Rig, self.tables, ""))
        except UserError:
            return False

    @property
    def simulated(self) -> bool:
        return "simulation" in self.tables

    def set(self, table: str | None, name: str, value: Any) -> None:
        """None leaves the setting out."""
        settings = self.tables[table] if table else self.tables
        if value is None:
            settings.pop(name, None)
        else:
            settings[name] = value

    def set_simulated(self, simulated: bool) -> None:
        """What was known of a simulated bench is not true of a real one."""
        self.set(None, "simulation", deepcopy(self._saved.get("simulation", {})) if simulated else None)
        if self.original.simulated:
            for name, fresh in (("name", "My rig"), ("geometry", {}), ("calibration", {})):
                self.tables[name] = deepcopy(self._saved[name]) if simulated else fresh

    def set_origin(self, origin: Point) -> None:
        self.set("geometry", "origin_mm", [round(mm, 4) for mm in origin])
        self.set("geometry", "offset_mm", None)

    def set_driver(self, role: str, driver: str) -> None:
        """Its settings start as those of a preset that uses it. It reads the presets."""
        known = (self._saved[role], *(getattr(load_rig(name), role).model_dump(mode="json") for name in preset_names()))
        self.tables[role] = next((deepcopy(table) for table in known if table["driver"] == driver), {"driver": driver})

    def fields(self) -> dict[str, list[Field]]:
        """Of each table. It imports the drivers."""
        sizes = {rows: f"{rows} × {rows + 2} pixels" for rows in plate_sizes()}
        plate = [
            replace(f, caption="Size", kind="choice", options=sizes) if f.name == "rows" else f
            for f in fields_of(PlateSpec)
        ]
        instruments = {role: fields_of(driver_named(role, self.tables[role]["driver"]).Settings) for role in ROLES}
        return {"plate": plate, "geometry": fields_of(Geometry), "waves": fields_of(WaveSetup)} | instruments

    def rig(self) -> Rig:
        """Raises `UserError` for a setting that is wrong. It imports the drivers and reads the plate."""
        rig = validated(Rig, self.tables, "The rig")
        for role in ROLES:
            checked_settings(role, getattr(rig, role))
        plate_of(rig)
        return rig
