"""Buttons that move the stage by a chosen step."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QGridLayout, QWidget

from maskraster.app.gui.widgets import Choice, button, with_tip

_STEPS_MM = (0.01, 0.1, 0.5, 1.0, 5.0, 10.0)
_DIRECTIONS = {"X −": (-1, 0), "X +": (1, 0), "Y −": (0, -1), "Y +": (0, 1)}


class JogPad(QWidget):
    def __init__(self, jog: Callable[[float, float], None], one_row: bool = False) -> None:
        super().__init__()
        self._jog = jog
        self.step = with_tip(Choice({step: f"{step:g} mm" for step in _STEPS_MM}), "The length of one jog")
        self.step.select(1.0)
        self.step.setMinimumWidth(92)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        grid.addWidget(self.step, *((0, 4) if one_row else (1, 1)))
        for index, (name, (x, y)) in enumerate(_DIRECTIONS.items()):
            grid.addWidget(button(name, partial(self._step, x, y)), *((0, index) if one_row else (1 - y, 1 + x)))

    def _step(self, x: int, y: int) -> None:
        self._jog(x * self.step.value, y * self.step.value)
