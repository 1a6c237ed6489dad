"""Guides a calibration: choose it, place what it asks for, scan, look at the result, and save or discard it."""

from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QProgressBar, QWidget

from maskraster.app.acquisition.job import Options, ScanJob
from maskraster.app.calibration.catalogue import procedure_named
from maskraster.app.calibration.noise import NoiseProposal
from maskraster.app.calibration.plate_offer import PlateOffer
from maskraster.app.calibration.procedure import Proposal, Series
from maskraster.app.calibration.session import Session
from maskraster.app.calibration.target_drawing import TARGET_SUFFIXES, save_target, target_drawing
from maskraster.app.common.colour_scale import ColourScale, value_range
from maskraster.app.desk.activity import Activity
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.housekeeping import calibration_path
from maskraster.app.desk.scan.frames import MOST_POINTS
from maskraster.app.export.plate_drawings import Drawing
from maskraster.app.files.rigs import with_simulation
from maskraster.app.files.scan import Scan
from maskraster.app.gui.background import Background
from maskraster.app.gui.calibration.evidence import EvidenceCard
from maskraster.app.gui.calibration.forms import procedure_forms
from maskraster.app.gui.calibration.plate_panel import PlatePanel
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.widgets import (
    MARGIN,
    STRETCH,
    Card,
    Remarks,
    Scrolling,
    button,
    column,
    form,
    holder,
    label,
    row,
    say,
)
from maskraster.app.imaging.picture import Picture
from maskraster.app.mistakes import MISTAKES
from maskraster.config.rig import Rig


class CalibrationPage(QWidget):
    """Its scans run on the desk, so Halt, Stop, progress and questions are the console's own."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._rig = desk, desk.rig
        self._name = "align"
        self._session: Session | None = None
        self._job: ScanJob | None = None
        self._previewed: Picture | None = None
        self._plotted = 0
        self.proposal: Proposal | None = None
        self._working, self._drawing = Background(self), Background(self)
        self.forms, self.evidence = procedure_forms(), EvidenceCard()
        self.setLayout(row(self._make_chooser(), self._make_guide(), (self.evidence, 1), gap=MARGIN))
        self._begin()

    def _make_chooser(self) -> Card:
        card = Card("Calibrate this rig")
        self._choices = {name: button(each.title) for name, each in self.forms.items()}
        self._statuses = {name: Remarks(3, Qt.AlignmentFlag.AlignHCenter) for name in self.forms}
        for name, choice in self._choices.items():
            choice.setCheckable(True)
            choice.setAutoExclusive(True)
            choice.setChecked(name == self._name)
            card.body.addLayout(column(choice, self._statuses[name], gap=4))
            choice.clicked.connect(lambda _=False, name=name: self._choose(name))
            self.forms[name].edited.connect(self._begin)
        card.body.addStretch(1)
        card.body.addWidget(label("Nothing changes until you save a result.", "muted", wrap=True))
        card.setFixedWidth(230)
        return card

    def _make_guide(self) -> Card:
        self._title, self._heading = label(role="title"), label(role="heading")
        self._instruction, self._notes = label(wrap=True), label(role="warning", wrap=True)
        self._problem = label(role="danger", wrap=True)
        self.raster = QCheckBox("For raster mode, over the Scan page's region")
        self.raster.clicked.connect(self._begin)
        self._settings, self._facts = holder(column(*self.forms.values(), self.raster)), form({})
        self._facts.setHorizontalSpacing(MARGIN)
        self._scan = button("", self._start_scan, "primary", "The stage moves")
        self._save = button("Save with the rig", self._save_proposal, "primary")
        self._discard = button("Discard", self._begin)
        self._draw = button("Save the target's drawing…", self._ask_for_drawing, tip="At true scale, for the workshop")
        self.plates = PlatePanel(self._desk)
        self.plates.designed.connect(self._show_plate)
        self.progress, self._so_far = QProgressBar(textVisible=False), label(role="muted", wrap=True)
        step = self._heading, self._instruction, self.progress, self._so_far
        parts = (*step, self._facts, self._notes, self.plates, self._problem, STRETCH)
        buttons = row(self._scan, self._save, self._discard, STRETCH, self._draw)
        card = Card("", self._title, self._settings, (Scrolling(column(*parts, gap=MARGIN)), 1), buttons)
        card.setFixedWidth(450)
        return card

    def refresh(self) -> None:
        desk, job = self._desk, self._job
        if job and job.wait(0):
            self._job = None
            self._take(job)
        elif job and job.live and (picture := job.live.picture) is not self._previewed:
            self._previewed = picture
            self._present("The scan so far, before this calibration", picture=picture)
        elif job and not job.live and (saved := job.status.saved) != self._plotted and (scan := job.snapshot()):
            self._plotted = saved
            self._present("The readings so far", series=_readings_of(scan))
        elif not job and not self._working.busy and desk.rig is not self._rig:
            before, self._rig = self._rig, desk.rig
            if not (self._session and self._session.scans and _same_bench(before, desk.rig)):
                self._begin()
        activity = Activity.at(desk) if self._job else None
        self.progress.setVisible(activity is not None)
        self.progress.setValue(round(100 * activity.share) if activity else 0)
        say(self._so_far, activity.detail or activity.state if activity else "")
        idle, session = not self._job and not self._working.busy, self._session
        begun = bool(session and session.scans)
        for choice in self._choices.values():
            choice.setEnabled(idle)
        self._settings.setEnabled(idle and not begun)
        self._settings.setVisible(self.proposal is None)
        self.raster.setVisible(self._offers_raster)
        self._scan.setVisible(bool(session and session.step))
        self._scan.setEnabled(idle and not desk.busy)
        self._save.setVisible(self.proposal is not None)
        self._save.setEnabled(idle and not desk.busy and not self._dry_run)
        self._discard.setVisible(begun)
        self._discard.setEnabled(idle)
        self.plates.refresh()
        self._draw.setVisible(self._name == "align" and not begun)

    @property
    def _offers_raster(self) -> bool:
        return self._name != "align" and self._desk.settings.recipe.region is not None

    @property
    def _dry_run(self) -> bool:
        return self._rig.simulated and not self._desk.saved_rig.simulated

    def _choose(self, name: str) -> None:
        if name != self._name:
            self._name = name
            self._begin()

    def _begin(self) -> None:
        self._rig, self._session, self.proposal = self._desk.rig, None, None
        self.plates.offer_for(self._rig, None)
        chosen = self.forms[self._name]
        self._title.setText(chosen.title)
        for name, each in self.forms.items():
            each.setVisible(each is chosen)
            self._statuses[name].say(each.status(self._rig), "muted")
        region = self._desk.settings.recipe.region if self._offers_raster and self.raster.isChecked() else None
        try:
            self._session = Session(procedure_named(self._name, **chosen.settings(), region=region), self._rig)
        except MISTAKES as error:
            self._say("", problem=str(error))
            self._present("")
        else:
            self._show_step()
        self.refresh()

    def _show_step(self, problem: str = "") -> None:
        session = self._session
        assert session and session.step
        name, number = session.step.recipe.sample, f"Step {len(session.scans) + 1} of {len(session.steps)}: "
        heading = number + name if len(session.steps) > 1 else "Before the scan"
        self._say(heading, session.step.instruction, notes=session.widened or "", problem=problem)
        self._scan.setText(f"Start: {name.lower()}")
        if self._name == "align":
            self._present("The target. The dashed line is the window.", drawing=target_drawing(self._rig))
        else:
            self._present("The result will be shown here.")

    def _start_scan(self) -> None:
        session = self._session
        assert session and session.step
        try:
            path = calibration_path(self._desk, session.step.recipe.sample)
            job = session.job(path, Options(live=self._name == "align", connection=self._desk.connection))
            self._desk.run(job)
        except MISTAKES as error:
            self._show_step(str(error))
        else:
            self._job, self._plotted = job, 0
            self._say(
                f"Scanning: {self._heading.text()}" if len(session.steps) > 1 else "Scanning",
                "Leave everything as it is until the scan ends.",
            )
            self._present("Scanning…")
        self.refresh()

    def _take(self, job: ScanJob) -> None:
        session = self._session
        assert session
        try:
            session.take(job)
        except MISTAKES as error:
            self._show_step(str(error))
            return
        if session.step:
            self._show_step()
        else:
            self._say("Working out the result…")
            self._working.run(session.proposal, self._show_proposal, self._show_refusal)

    def _show_proposal(self, proposal: Proposal) -> None:
        self.proposal = proposal
        dry = ["This is a dry run. What it finds is not true of the real rig, so it cannot be saved."] * self._dry_run
        self._say("Result", facts=proposal.facts, notes="\n\n".join([*proposal.notes, *dry]))
        self._present(proposal.caption, picture=proposal.picture, series=proposal.series)
        self.plates.offer_for(proposal.rig, proposal.plate_snr_db if isinstance(proposal, NoiseProposal) else None)
        self.refresh()

    def _show_plate(self, offer: PlateOffer) -> None:
        self._say("A plate for this scene", facts=offer.facts)
        self._present("The designed plate.", drawing=Drawing.of(offer.plate, self._rig.plate.pitch_mm))

    def _show_refusal(self, reason: str) -> None:
        self._begin()
        if self._session:
            self._show_step(f"{reason} Nothing is changed.")

    def _save_proposal(self) -> None:
        assert self.proposal
        rig = self.proposal.rig

        def saved(path: Path) -> None:
            self._desk.board.tell(f"The calibration is saved in {path}.")
            self._begin()

        self._working.run(lambda: self._desk.save_rig(rig), saved, self._desk.board.complain)
        self.refresh()

    def _ask_for_drawing(self) -> None:
        rig, board = self._rig, self._desk.board

        def draw(path: Path) -> None:
            self._drawing.run(lambda: save_target(rig, path), lambda _: board.tell(f"Wrote {path}."), board.complain)

        start = self._desk.settings.scan_folder / "alignment-target.svg"
        choose_file(self, "Save the target's drawing", start, {"Drawing": TARGET_SUFFIXES}, draw, save=True)

    def _say(
        self,
        heading: str,
        instruction: str = "",
        facts: dict[str, str] | None = None,
        notes: str = "",
        problem: str = "",
    ) -> None:
        parts = (self._heading, self._instruction, self._notes, self._problem)
        for part, text in zip(parts, (heading, instruction, notes, problem), strict=True):
            say(part, text)
        _fill(self._facts, facts or {})

    def _present(self, caption: str, **content: Any) -> None:
        self.evidence.present(caption, colour_map=self._desk.settings.colour_map, **content)


def _fill(table: QFormLayout, facts: dict[str, str]) -> None:
    while table.rowCount():
        table.removeRow(0)
    for name, text in facts.items():
        value = label(text, wrap=True, alignment=Qt.AlignmentFlag.AlignTop)
        value.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        table.addRow(label(name, "muted", alignment=Qt.AlignmentFlag.AlignTop), value)


def _readings_of(scan: Scan) -> Series:
    readings = scan.readings[:: len(scan.readings) // MOST_POINTS + 1]
    times_s, values = np.array([(reading.time_s, reading.value) for reading in readings]).reshape(-1, 2).T
    scale = ColourScale.of(value_range(values), "Reading", scan.unit)
    return Series(
        "Bench time (s)", scale.caption, (times_s, np.asarray(scale.drawn(values))), (times_s[:0], values[:0])
    )


def _same_bench(one: Rig, other: Rig) -> bool:
    """Another scene or speed is no reason to throw a calibration's scans away."""
    if one.simulation and other.simulation:
        other = with_simulation(other, scene=one.simulation.scene, speed=one.simulation.speed)
    return one == other
