"""Choose a rig, edit it, test it, move it by hand and save it."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from maskraster.app.desk.desk import Desk
from maskraster.app.desk.rig.checking import check_report
from maskraster.app.desk.rig.draft import Draft, driver_choices
from maskraster.app.desk.rig.fields import number_in
from maskraster.app.desk.rig.saved_rigs import rig_choices
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.records import Records
from maskraster.app.gui.rig.curves import ManualCurves
from maskraster.app.gui.rig.editor import RigEditor
from maskraster.app.gui.rig.manual_panel import ManualPanel
from maskraster.app.gui.widgets import (
    MARGIN,
    STRETCH,
    Card,
    Choice,
    OneLine,
    Scrolling,
    button,
    label,
    row,
    stack,
    with_role,
)
from maskraster.config.geometry import Point
from maskraster.config.rig import Rig
from maskraster.drivers.ports import list_ports

_UNSAVED = "Unsaved changes: scans still use the saved rig."
_VOIDING = "Unsaved changes. Saving them voids the alignment."


class RigPage(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._working, self._listing, self._searching = (Background(self) for _ in range(3))
        self._shown: tuple[str, Rig] | None = None
        self._listed = False
        self.editor = RigEditor(desk, self)
        self.rigs = Choice()
        self.rigs.setFixedWidth(260)
        self.reality = label(role="title")
        self.state = OneLine(role="muted")
        self.revert = button("Revert", self._take_back)
        self.save_copy = button("Save as a new rig", lambda: self._save(True))
        self.save = button("Save", lambda: self._save(False), "primary")
        self.test = button("Test", self._test, tip="Identify both instruments and take a reading. Nothing moves.")
        self.connection = button(
            "Connect", self._connect, tip="For homing, jogging and the meter. Connecting moves nothing."
        )
        self.release = button(
            "Disconnect", desk.disconnect, tip="Let other programs have the instruments. The stage then homes again."
        )
        self.manual, self.report = ManualPanel(desk, self._set_origin), Records("Testing…")
        self.curves = ManualCurves(desk, self._change_detector)
        self._stack = stack(self.manual, self.report)
        columns = row((self.editor.bench, 1), (self.editor.instruments, 1), gap=3 * MARGIN)
        columns.setContentsMargins(0, MARGIN // 2, MARGIN // 2, 0)
        bottom = row((self.state, 1), row(self.revert, self.save_copy, self.save))
        self._setup = Card(
            "", row(label("Rig", "title"), self.rigs, STRETCH, gap=MARGIN), (Scrolling(columns), 1), self.curves, bottom
        )
        bench = Card("", row(self.reality, STRETCH, self.test, self.connection, self.release, gap=4), self._stack)
        bench.setFixedWidth(440)
        self.setLayout(row(self._setup, bench, gap=MARGIN))
        self.rigs.activated.connect(self._pick_rig)

    def refresh(self) -> None:
        desk, manual = self._desk, self._desk.runner.manual
        if (current := (desk.settings.setup.rig, desk.saved_rig)) != self._shown:
            self._shown, self._listed = current, False
            self._revert()
        elif not (self._listed or self.editor.busy):  # more busy threads at once would starve the first painting
            self._listed = True
            self._listing.run(lambda: (rig_choices(), driver_choices()), self._offer, desk.board.complain)
            self._searching.run(list_ports, self.editor.offer_addresses, desk.board.complain)  # VISA can take seconds
        edited, connected = self.editor.draft.edited, bool(manual and manual.active)
        free = not self._working.busy and not self.editor.busy
        chosen = desk.settings.setup.rig
        where = chosen if Path(chosen).is_absolute() else "A preset. Changes are saved as a rig of your own."
        unsaved = edited and (_VOIDING if self.editor.draft.voids_alignment else _UNSAVED)
        with_role(self.state, "warning" if edited else "muted").setText(unsaved or where)
        emulated = (
            manual.rig.simulated if manual and connected else self.editor.draft.simulated or desk.settings.setup.dry_run
        )
        self.reality.setText("Emulators" if emulated else "Real instruments")
        self.revert.setEnabled(edited and free)
        self.save.setEnabled(edited and free)
        self.save_copy.setEnabled(free)
        self.rigs.setEnabled(not edited and free)
        metering = self._stack.currentWidget() is self.manual
        self.test.setEnabled(not desk.busy and free)
        self.connection.setEnabled(not desk.busy and free and not (connected and metering))
        self.release.setEnabled(not desk.busy and (connected or desk.connected))
        if metering and free and desk.awaits_manual_control:
            desk.connect_manually(desk.rig)
        self.manual.refresh()
        self.curves.refresh(manual, self.manual.line.toggle.isChecked())

    def _offer(self, found: tuple[dict[str, str], dict[str, list[str]]]) -> None:
        (rigs, drivers), chosen = found, self._desk.settings.setup.rig
        self.rigs.offer({chosen: Path(chosen).name} | rigs | {"": "Open a rig file…"})
        self.rigs.select(chosen)
        self.editor.offer_drivers(drivers)

    def _revert(self) -> None:
        self.editor.edit(Draft(self._desk.saved_rig))

    def _take_back(self) -> None:
        self._revert()
        self._desk.apply_by_hand(self._desk.rig)

    def _pick_rig(self) -> None:
        picked = self.rigs.value
        self.rigs.select(self._desk.settings.setup.rig)
        if picked:
            self._use(picked)
        else:
            choose_file(self, "Open a rig", Path.cwd(), {"Rigs": (".toml",)}, lambda path: self._use(str(path)))

    def _use(self, name_or_path: str) -> None:
        self._working.run(lambda: self._desk.choose_rig(name_or_path), lambda _: None, self._desk.board.complain)

    def _save(self, as_copy: bool) -> None:
        desk, draft = self._desk, self.editor.draft

        def saved(path: Path) -> None:
            self._shown = None
            desk.board.clear()
            desk.board.mention(f"The rig is saved as {path}.")

        self._working.run(lambda: desk.adopt_rig(draft.rig(), as_copy), saved, desk.board.complain)

    def _with_rig(self, action: Callable[[Rig], object]) -> None:
        """The rig as it stands in the form, as a dry run if one is chosen."""
        draft, setup = self.editor.draft, self._desk.settings.setup
        self._desk.board.clear()
        self._working.run(lambda: setup.applied_to(draft.rig()), action, self._desk.board.complain)

    def _connect(self) -> None:
        self._stack.setCurrentWidget(self.manual)
        self._with_rig(self._desk.connect_manually)

    def _test(self) -> None:
        def test(rig: Rig) -> None:
            self.report.show_pairs([])
            self._stack.setCurrentWidget(self.report)
            self._working.run(
                lambda: check_report(self._desk, rig),
                self.report.show_pairs,
                lambda why: self.report.show_pairs([("Not tested", why)]),
            )

        self._with_rig(test)

    def _set_origin(self, origin: Point) -> None:
        self.editor.set_origin(origin)
        self._with_rig(self._desk.apply_by_hand)

    def _change_detector(self, name: str, typed: str) -> None:
        self.editor.draft.set("detector", name, number_in(typed))
        self.editor.edit(self.editor.draft)
        self._with_rig(self._desk.apply_by_hand)
