"""The panel in which the next scan is set up, with its path and the time it will take."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFrame

from maskraster.app.common.formatting import duration
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.prompts import counted
from maskraster.app.desk.scan.forecast import Forecast, forecast
from maskraster.app.desk.scan.frames import Route
from maskraster.app.gui.background import Background
from maskraster.app.gui.scan.recipe_form import RecipeForm
from maskraster.app.gui.scan.simulation_form import SimulationForm
from maskraster.app.gui.tiles import RouteMap
from maskraster.app.gui.widgets import (
    MARGIN,
    STRETCH,
    Card,
    Remarks,
    Scrolling,
    button,
    column,
    holder,
    label,
    row,
    with_role,
)
from maskraster.config.errors import UserError
from maskraster.config.recipe import Recipe

_TYPING_PAUSE_MS = 200
_OUTLOOK_PX = 112
"""For the time and four lines of advice, or else for what is wrong with the recipe."""


class NextScan(Card):
    planned = Signal(object)
    """The `Route` of the recipe as it stands."""

    def __init__(self, desk: Desk) -> None:
        super().__init__("", heading := label("Next scan", "heading"))
        self._heading = heading
        self._desk = desk
        self.form, self.simulation = RecipeForm(desk.settings.recipe), SimulationForm(desk)
        self.estimate: Forecast | None = None
        self.map, self.time, self.amount = RouteMap(), label(role="figure"), label(role="caption", wrap=True)
        self.map.setFixedSize(52, 52)
        self.remark = Remarks()
        self.enqueue = button("Add to the queue", self._enqueue)
        self._summary = holder(row(self.map, column(STRETCH, self.time, self.amount, STRETCH, gap=0), gap=MARGIN))
        self._summary.setFixedHeight(self.map.height())
        self.body.addWidget(Scrolling(column(self.form, self.simulation, STRETCH)), 1)
        outlook = holder(column(self._summary, self.remark, gap=4))
        outlook.setFixedHeight(_OUTLOOK_PX)
        self.body.addLayout(column(with_role(QFrame(), "rule"), outlook, self.enqueue))
        self._planning, self._planned_for = Background(self), (desk.rig, desk.settings.seen)
        self._after_typing = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._after_typing.timeout.connect(self._plan)
        self.form.changed.connect(self._after_typing.start)
        self._after_typing.start()
        QTimer.singleShot(_TYPING_PAUSE_MS, self, self.simulation.list_scenes)

    def recipe(self) -> Recipe | None:
        """None, with the reason on show, if a field is wrong."""
        try:
            recipe = self.form.recipe()
        except UserError as error:
            self._planning.cancel()
            self._refuse(str(error))
            return None
        if not recipe.survey:
            self._desk.remember(recipe=recipe)
        self.form.summarise(recipe)
        return recipe

    def refresh(self) -> None:
        desk = self._desk
        self._heading.setText("Next scan" + ": a zoom" * bool(self.form.survey))
        self.simulation.refresh()
        self.enqueue.setText("Add to the queue" + (f" ({desk.queue.left} waiting)" if desk.queue.left else ""))
        if self._planned_for != (desk.rig, desk.settings.seen):
            self._plan()

    def _plan(self) -> None:
        rig, seen = self._planned_for = self._desk.rig, self._desk.settings.seen
        self.form.series.offer(rig)
        if recipe := self.recipe():
            self._planning.run(lambda: forecast(rig, recipe, seen, advise=True), self._show, self._refuse)

    def _show(self, found: Forecast) -> None:
        self.estimate, route = found, Route.ahead(found.shape, found.positions)
        rows, cols = found.shape
        self.map.show_route(route)
        self.time.setText("Time unknown" if found.duration_s is None else duration(round(found.duration_s)))
        share = f"{100 * found.count / (rows * cols):.0f} % of {rows} × {cols} pixels"
        scans = f"{found.scans} scans of " * (found.scans > 1)
        self.amount.setText(f"{scans}{counted(found.count, 'reading')}\n{share}")
        self.remark.say(found.remark, "caption")
        self._summary.show()
        self.planned.emit(route)

    def _refuse(self, reason: str) -> None:
        self.estimate = None
        self.remark.say(reason, "danger")
        self._summary.hide()

    def _enqueue(self) -> None:
        try:
            if recipe := self.recipe():
                self._desk.queue.add(recipe, self._desk.settings.setup)
        except UserError as error:
            self._desk.board.complain(str(error))
