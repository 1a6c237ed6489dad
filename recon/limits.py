"""The largest input that the program takes. Whatever can be planned within these limits can be reconstructed."""

from maskraster.recon.arrays import InputError, Shape

MAX_PIXELS = 128 * 130
MAX_READINGS = 200_000
READINGS_TO_PREVIEW = 4
MAX_PATTERNS = 40_000
"""Different explicit patterns; repeats are merged and do not count."""


def check_size(shape: Shape) -> None:
    if shape[0] * shape[1] > MAX_PIXELS:
        raise InputError(
            f"An image of {shape[0]} x {shape[1]} pixels is past the limit of {MAX_PIXELS:,} pixels (128 x 130)."
        )
