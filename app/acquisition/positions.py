"""The positions for an amount of readings, with no instrument involved."""

from pathlib import Path

from maskraster.app.files.plates import load_plate
from maskraster.app.files.rigs import plate_of
from maskraster.config.errors import UserError
from maskraster.config.model import validated
from maskraster.config.recipe import Recipe, count_of
from maskraster.config.rig import PlateSpec, Rig
from maskraster.recon.arrays import Ints, Shape
from maskraster.recon.limits import most_readings
from maskraster.recon.orders import full_scan_length, plan_positions
from maskraster.recon.plates import make_plate


def count_readings(amount: str, shape: Shape, order: str) -> int:
    """From 100 % up, an amount counts whole scans, so that revisits never displace a position."""
    pixels = shape[0] * shape[1]
    count = count_of(amount, pixels)
    if not amount.isdigit() and count >= pixels:
        count = count_of(amount, full_scan_length(shape, "progressive" if order == "auto" else order))
    if count > (most := most_readings(shape)):
        raise UserError(f"{amount} is {count:,} readings, past the limit of {most:,} for one scan.")
    return count


def positions_for(
    readings: int | str = "20%",
    plate: str | Path | None = None,
    rig: Rig | None = None,
    order: str = "progressive",
    seed: int = 0,
) -> Ints:
    """Plan positions for other software, without any instrument.

    Parameters
    ----------
    readings
        A count (353), a share of the pixels ("20%") or a number of full scans ("3x").
    plate, rig
        A plate file, or else a rig whose plate to use. Without both, it is the default plate.
    order, seed
        As in a recipe.

    Returns
    -------
    (count, 2) rows and columns in visiting order.

    Raises
    ------
    UserError, InputError
        If the plate cannot be read, or the amount or the order is not possible.
    """
    recipe = validated(Recipe, {"readings": readings, "order": order, "seed": seed}, "The plan")
    shape = (load_plate(plate) if plate else plate_of(rig) if rig else make_plate(PlateSpec().rows)).shape
    order = "progressive" if order == "auto" else order
    return plan_positions(shape, count_readings(str(recipe.readings), shape, order), order, seed=seed)
