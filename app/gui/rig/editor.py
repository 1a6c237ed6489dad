"""The forms of a rig: its plate and geometry, and its two instruments."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QCheckBox, QVBoxLayout

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.rig.draft import ROLES, Draft
from maskraster.app.desk.rig.fields import Field
from maskraster.app.gui.background import Background
from maskraster.app.gui.rig.table_form import TableForm, captioned
from maskraster.app.gui.widgets import GAP, STRETCH, Choice, Entry, column, label, row, with_tip
from maskraster.config.geometry import Point
from maskraster.drivers.lockin import CHOSEN_BY_SCANS

_USUAL = {
    "plate": ("rows", "pitch_mm", "file"),
    "geometry": ("origin_mm", "magnification", "inverted"),
    "waves": ("wavelength_mm", "gap_mm"),
}


class RigEditor(QObject):
    """It fills two columns, `bench` and `instruments`."""

    def __init__(self, desk: Desk, parent: QObject) -> None:
        super().__init__(parent)
        self._desk, self._loading = desk, Background(self)
        self.draft = Draft(desk.saved_rig)
        self.forms: dict[str, TableForm] = {}
        self._addresses: Mapping[str, str] = {}
        self.name, self.settling = Entry(), Entry(tip="How long the stage rings after a move")
        self.simulated = with_tip(QCheckBox("Simulated: emulators stand in"), "Untick it to drive real instruments")
        self.drivers = {role: Choice() for role in ROLES}
        self._slots: dict[str, QVBoxLayout] = {table: column() for table in (*_USUAL, *ROLES)}
        self.bench = column(row(captioned("Name"), self.name, gap=GAP - 2), self.simulated, gap=GAP - 2)
        self.instruments = column(gap=GAP - 2)
        for table, slot in self._slots.items():
            side = self.instruments if table in ROLES else self.bench
            if side.count():
                side.addSpacing(GAP // 2)
            side.addWidget(label(table.title(), "heading"))
            if table in ROLES:
                side.addLayout(row(captioned("Driver"), self.drivers[table], gap=GAP - 2))
                self.drivers[table].activated.connect(partial(self._pick_driver, table))
            if table == "geometry":
                side.addLayout(row(captioned("Stage settling (s)"), self.settling, gap=GAP - 2))
            side.addLayout(slot)
        for side in (self.bench, self.instruments):
            side.addLayout(column(STRETCH), 1)
        self.name.textEdited.connect(lambda text: self.draft.set(None, "name", text.strip() or None))
        self.settling.textEdited.connect(lambda: self.draft.set(None, "stage_settling_s", self.settling.number))
        self.simulated.clicked.connect(self._pick_reality)

    @property
    def busy(self) -> bool:
        return self._loading.busy

    def edit(self, draft: Draft) -> None:
        self.draft, tables = draft, draft.tables
        self.name.setText(tables.get("name", ""))
        self.settling.show_value(tables.get("stage_settling_s"))
        self.simulated.setChecked(draft.simulated)
        for role, choice in self.drivers.items():
            choice.select(tables[role]["driver"])
        self._loading.run(draft.fields, self._lay_out, self._desk.board.complain)

    def offer_drivers(self, drivers: Mapping[str, list[str]]) -> None:
        for role, choice in self.drivers.items():
            choice.offer(drivers[role])
            choice.select(self.draft.tables[role]["driver"])

    def offer_addresses(self, addresses: Mapping[str, str]) -> None:
        self._addresses = {address: f"{address} ({description})" for address, description in addresses.items()}
        for form in self.forms.values():
            form.offer_addresses(self._addresses)

    def set_origin(self, origin: Point) -> None:
        self.draft.set_origin(origin)
        self.edit(self.draft)

    def _lay_out(self, fields: dict[str, list[Field]]) -> None:
        for table in fields:
            if old := self.forms.get(table):
                old.hide()
                old.deleteLater()
            values = self.draft.tables[table]
            usual = _USUAL.get(table, {*values, *CHOSEN_BY_SCANS})
            self.forms[table] = TableForm(fields[table], values, usual, partial(self.draft.set, table), self._addresses)
            self._slots[table].addWidget(self.forms[table])

    def _pick_driver(self, role: str, _: int) -> None:
        draft, driver = self.draft, self.drivers[role].value

        def work() -> dict[str, list[Field]]:
            draft.set_driver(role, driver)
            return draft.fields()

        if driver != draft.tables[role]["driver"]:
            self._loading.run(work, self._lay_out, self._desk.board.complain)

    def _pick_reality(self, simulated: bool) -> None:
        self.draft.set_simulated(simulated)
        self.edit(self.draft)
