"""The largest input that the program takes. Whatever can be planned within these limits can be reconstructed."""

from maskraster.recon.arrays import InputError, Shape

MAX_PIXELS = 128 * 130
"""Of an image that is solved as a whole, as one behind a plate or patterns must be."""
MAX_RASTER_SIDE = 1025
"""1,024 steps, with a pixel at both ends."""
MAX_RASTER_PIXELS = MAX_RASTER_SIDE**2
MAX_READINGS = 200_000
_MOST_PASSES = 3.2
"""Over a large raster: three full scans with their revisits."""
READINGS_TO_PREVIEW = 4
MAX_PATTERNS = 40_000
"""Different explicit patterns; repeats are merged and do not count."""


def is_large(shape: Shape) -> bool:
    """Whether only a raster can be of this size."""
    return shape[0] * shape[1] > MAX_PIXELS


def most_readings(shape: Shape) -> int:
    return max(MAX_READINGS, round(_MOST_PASSES * shape[0] * shape[1]))


def check_size(shape: Shape, raster: bool = False) -> None:
    most, sides = (MAX_RASTER_PIXELS, f"{MAX_RASTER_SIDE} x {MAX_RASTER_SIDE}") if raster else (MAX_PIXELS, "128 x 130")
    if shape[0] * shape[1] > most:
        raise InputError(f"An image of {shape[0]} x {shape[1]} pixels is past the limit of {most:,} pixels ({sides}).")


def check_readings(shape: Shape, count: int, raster: bool = False) -> None:
    check_size(shape, raster)
    if not 0 < count <= most_readings(shape):
        raise InputError(f"An image takes 1 to {most_readings(shape):,} readings, and there are {count:,}.")
