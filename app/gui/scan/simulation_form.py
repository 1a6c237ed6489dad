"""Whether the next scan is a dry run, and what the simulated bench then shows."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QWidget

from maskraster.app.desk.desk import Desk
from maskraster.app.gui.background import Background
from maskraster.app.gui.file_dialog import choose_file
from maskraster.app.gui.widgets import GAP, Choice, column, form, holder, label, with_tip
from maskraster.config.rig import Rig

_SPEEDS = {1.0: "Real time", 10.0: "10×", 50.0: "50×", 200.0: "200×", "max": "As fast as it can"}
_PICTURES = {"Pictures": (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")}


def _scene_names() -> list[str]:
    from maskraster.simulators.scenes import scene_names

    return scene_names()


class SimulationForm(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, self._scenes = desk, list[str]()
        self._shown: Rig | None = None
        self.dry_run = with_tip(
            QCheckBox("Dry run"), "Run this very rig's drivers against emulators. Nothing real moves."
        )
        self.scene, self.speed = Choice(), Choice()
        self._bench = holder(form({"Scene": self.scene, "Speed": self.speed}))
        self.setLayout(column(label("Simulation", "heading"), self.dry_run, self._bench, gap=GAP - 2))
        self.dry_run.clicked.connect(lambda wanted: desk.set_up(dry_run=wanted))
        self.scene.activated.connect(self._pick_scene)
        self.speed.activated.connect(lambda: desk.set_up(speed=self.speed.value))
        self.refresh()

    def list_scenes(self) -> None:
        Background(self).run(_scene_names, self._offer, self._desk.board.complain)

    def refresh(self) -> None:
        if (rig := self._desk.rig) is self._shown:
            return
        self._shown = rig
        self.dry_run.setVisible(not self._desk.saved_rig.simulated)
        self.dry_run.setChecked(rig.simulated)
        self._bench.setVisible(rig.simulated)
        if bench := rig.simulation:
            scenes: dict[str | None, str] = {
                name: name.replace("-", " ").capitalize().replace("Qr", "QR code") for name in self._scenes
            }
            self.scene.offer(
                {**scenes, bench.scene: scenes.get(bench.scene, Path(bench.scene).name), None: "A picture…"}
            )
            self.scene.select(bench.scene)
            self.speed.offer(_SPEEDS if bench.speed in _SPEEDS else {bench.speed: f"{bench.speed:g}×"} | _SPEEDS)
            self.speed.select(bench.speed)

    def _offer(self, scenes: list[str]) -> None:
        self._scenes, self._shown = scenes, None
        self.refresh()

    def _pick_scene(self) -> None:
        self._shown = None
        if self.scene.value:
            self._desk.set_up(scene=self.scene.value)
        else:
            choose_file(self, "Scene", Path.cwd(), _PICTURES, lambda path: self._desk.set_up(scene=str(path)))
