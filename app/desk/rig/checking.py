"""The rig check, as lines for the console."""

from maskraster.app.acquisition.rig_check import check_rig
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.prompts import counted
from maskraster.config.rig import Rig

_MARKS = {"ok": ("✓", "good"), "advice": ("!", "warning"), "problem": ("✗", "danger")}


def check_report(desk: Desk, rig: Rig) -> list[tuple[str, str, str]]:
    """A caption, a text and a colour for the verdict and for each result. It talks to the instruments."""
    with desk.borrow(lambda: None, rig):
        results = list(check_rig(rig, desk.connection))
    problems = sum(result.verdict == "problem" for result in results)
    verdict = f"{counted(problems, 'thing')} to fix before scanning." if problems else "Ready to scan."
    lines = [(f"{_MARKS[r.verdict][0]} {r.subject}", r.text, _MARKS[r.verdict][1]) for r in results]
    return [("Result", verdict, "danger" if problems else "good"), *lines]
