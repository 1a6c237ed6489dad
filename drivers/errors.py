"""Instrument faults, told apart by what the engine can do about them."""

from maskraster.config.errors import UserError


class DeviceError(UserError):
    """A fault that lasts until someone acts: an absent port, a pulled cable, a refused command."""


class ReplyError(DeviceError):
    """A missing, late, partial or garbled reply. It may pass: `resynchronise`, then try again."""


class PositionLostError(DeviceError):
    """The stage no longer knows where it is (reset, stall, limit switch). It must be homed before it is trusted."""


class HaltedError(DeviceError):
    """`Stage.halt` stopped or forestalled a move."""
