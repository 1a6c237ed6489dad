"""Takes earlier readings again in the way they were taken, so that lag and backlash cancel in the comparison."""

from collections.abc import Sequence
from math import ceil

from maskraster.app.acquisition.stepper import Stepper
from maskraster.app.acquisition.sweeper import Sweeper
from maskraster.app.files.scan import Flag, Reading
from maskraster.config.errors import UserError
from maskraster.recon.orders.sweeps import SHORTEST_SWEEP, split_into_sweeps

_TRIES = 3


class SignalError(UserError):
    """The detector answers, but its readings cannot be used."""

    @classmethod
    def of(cls, flags: Flag) -> SignalError:
        if Flag.UNLOCKED in flags:
            return cls("The detector has lost its reference. Check the chopper and the reference cable.")
        if Flag.OVERLOAD in flags:
            return cls("The detector is overloaded. Reduce the signal, or start a new scan on a less sensitive range.")
        return cls("The detector returns values that are not numbers. Check its input and its settings.")


def read_again(stepper: Stepper, run: Sequence[Reading]) -> list[Reading]:
    """New readings for all but the first of the run, which only leads in."""
    lead_in, *steps = (reading.step for reading in run if reading.step is not None)
    taken: dict[int, Reading] = {}
    if stepper.timing.sweeps:
        for sweep in _sweeps_through(stepper, steps):
            # A sweep that a bad reply broke off is made again: readings at rest would pass for noise, and hide a slip.
            for _ in range(_TRIES):
                taken |= (swept := Sweeper(stepper).sweep(sweep, check=True))
                if all(step in swept and swept[step].flags == Flag.CHECK for step in sweep):
                    break
                stepper.control.checkpoint()
    else:
        stepper.go(*stepper.plan[lead_in].tolist())
    return [
        taken[step] if step in taken and taken[step].flags == Flag.CHECK else _step(stepper, step) for step in steps
    ]


def _sweeps_through(stepper: Stepper, steps: list[int]) -> list[range]:
    """The parts of the planned sweeps that pass these steps at the same speed."""
    run_up, parts = ceil(stepper.timing.sweep.ramp), []
    for sweep in split_into_sweeps(stepper.plan):
        if inside := [step for step in steps if sweep.start <= step < sweep.stop]:
            parts.append(range(max(min(inside) - run_up, sweep.start), min(max(inside) + run_up + 1, sweep.stop)))
    return [part for part in parts if len(part) >= SHORTEST_SWEEP]


def _step(stepper: Stepper, step: int) -> Reading:
    for _ in range(_TRIES):
        stepper.control.checkpoint()
        if (reading := stepper.read_step(step, check=True)).flags == Flag.CHECK:
            return reading
    raise SignalError.of(reading.flags)
