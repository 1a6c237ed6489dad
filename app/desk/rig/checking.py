"""The rig check, as lines for the console."""

from maskraster.app.acquisition.rig_check import check_rig
from maskraster.app.desk.desk import Desk
from maskraster.app.desk.prompts import counted
from maskraster.config.rig import Rig

_MARKS = {"ok": ("✓", "good"), "advice": ("!", "warning"), "problem": ("✗", "danger")}


def check_report(desk: Desk, rig: Rig) -> list[tuple[str, str, str]]:
    """A caption, a text and a colour for the verdict and for each finding. It talks to the instruments."""
    with desk.borrow(lambda: None, rig):
        findings = list(check_rig(rig))
    problems = sum(finding.verdict == "problem" for finding in findings)
    verdict = f"{counted(problems, 'thing')} to fix before scanning." if problems else "Ready to scan."
    lines = [(f"{_MARKS[f.verdict][0]} {f.subject}", f.text, _MARKS[f.verdict][1]) for f in findings]
    return [("Result", verdict, "danger" if problems else "good"), *lines]
