"""The faults that emulators can play."""

from enum import StrEnum
from typing import NamedTuple

Role = str
"""Either "stage" or "detector", or the name of a further setting that has an instrument of its own."""


class Fault(StrEnum):
    MISSING_REPLY = "missing-reply"
    LATE_REPLY = "late-reply"
    """It arrives only once the next command has been sent, where it can be taken for that one's reply."""
    PARTIAL_REPLY = "partial-reply"
    GARBLED_REPLY = "garbled-reply"
    UNSOLICITED = "unsolicited"
    PULLED_CABLE = "pulled-cable"
    RESET = "reset"
    """A power cycle: a stage forgets its position, and a detector its settings."""
    STALL = "stall"
    """During the next move. An open-loop controller does not notice."""
    LIMIT_SWITCH = "limit-switch"
    """During the next move."""
    LOST_STEPS = "lost-steps"
    """The plate slips by about a cell during the next move, and no controller notices."""
    OVERLOAD = "overload"
    LOST_REFERENCE = "lost-reference"


REPLY_FAULTS = frozenset({Fault.MISSING_REPLY, Fault.LATE_REPLY, Fault.PARTIAL_REPLY, Fault.GARBLED_REPLY})
LINK_FAULTS = REPLY_FAULTS | {Fault.UNSOLICITED, Fault.PULLED_CABLE, Fault.RESET}
MOTION_FAULTS = frozenset({Fault.STALL, Fault.LIMIT_SWITCH, Fault.LOST_STEPS})
LASTING_FAULTS = frozenset({Fault.PULLED_CABLE, Fault.OVERLOAD, Fault.LOST_REFERENCE})


class Injection(NamedTuple):
    role: Role
    fault: Fault
    at_s: float
    duration_s: float | None
    """Of a pulled cable, an overload or a lost reference. None lasts until `SimulatedRig.mend`."""
    reported: bool
    """False if nothing on the wire shows it, so that only a revisit can."""
