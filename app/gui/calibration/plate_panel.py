"""After a noise measurement of a faint scene: a plate designed for it, to try in a dry run and to have made."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from maskraster.app.acquisition.job import ScanJob
from maskraster.app.calibration.plate_offer import PlateOffer, offer_plate
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.housekeeping import calibration_path
from maskraster.app.export.plates import save_plate
from maskraster.app.files.plates import PLATE_SUFFIXES
from maskraster.app.files.rigs import plate_of
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.widgets import STRETCH, button, column, row, with_tip
from maskraster.app.mistakes import MISTAKES
from maskraster.config.recipe import Recipe
from maskraster.config.rig import Rig


class PlatePanel(QWidget):
    designed = Signal(object)
    """The `PlateOffer`."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._working = desk, Background(self)
        self._asked: tuple[Rig, float] | None = None
        self.offer: PlateOffer | None = None
        self._design = button("Design a plate", self._start_design, tip="For scenes as faint as this one")
        self.one_piece = with_tip(QCheckBox("Metal in one piece"), "Such a plate needs no substrate")
        self.one_piece.clicked.connect(lambda: self.offer and self._start_design())
        self._try = button("Try it in a dry run", self._start_dry_run, tip="On emulators: nothing real moves")
        self._save = button("Save the plate…", self._ask_for_file, tip="As a table, or as a drawing for the workshop")
        self.setLayout(column(row(self._design, self.one_piece, STRETCH), row(self._try, self._save, STRETCH)))
        self.hide()

    def offer_for(self, rig: Rig, snr_db: float | None) -> None:
        """None withdraws the offer."""
        self._working.cancel()
        self._asked, self.offer = None if snr_db is None else (rig, snr_db), None
        self.setVisible(snr_db is not None)

    def refresh(self) -> None:
        idle = not self._working.busy
        self._design.setEnabled(idle and not self.offer)
        self._try.setEnabled(idle and bool(self.offer) and not self._desk.busy)
        self._save.setEnabled(idle and bool(self.offer))

    def _start_design(self) -> None:
        assert self._asked
        (rig, snr_db), one_piece = self._asked, self.one_piece.isChecked()
        self._working.run(
            lambda: offer_plate(plate_of(rig).shape[0], snr_db, one_piece), self._show, self._desk.board.complain
        )

    def _show(self, offer: PlateOffer) -> None:
        self.offer = offer
        self.designed.emit(offer)

    def _start_dry_run(self) -> None:
        assert self._asked and self.offer
        desk, recipe = self._desk, Recipe(sample="Designed plate")
        try:
            path = calibration_path(desk, recipe.sample)
            desk.run(ScanJob.new(path, self.offer.dry_run(self._asked[0], path.with_suffix(".plate.csv")), recipe))
            desk.board.mention("The dry run with the designed plate is on the Scan page.")
        except MISTAKES as error:
            desk.board.complain(str(error))

    def _ask_for_file(self) -> None:
        assert self._asked and self.offer
        plate, pitch_mm, board = self.offer.plate, self._asked[0].plate.pitch_mm, self._desk.board

        def save(path: Path) -> None:
            self._working.run(
                lambda: save_plate(plate, path, pitch_mm), lambda _: board.tell(f"Wrote {path}."), board.complain
            )

        start = self._desk.settings.scan_folder / "designed-plate.csv"
        choose_file(self, "Save the plate", start, {"Table or drawing": PLATE_SUFFIXES}, save, save=True)
