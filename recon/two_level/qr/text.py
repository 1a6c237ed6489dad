"""Reading the text, and holding it against the readings."""

import numpy as np

from maskraster.recon.arrays import Bools, Floats

_WRONG_MODULES = 1.0
"""The expected number. Error correction goes astray only past four wrong code words."""
_OBJECTION = 25.0
"""The log odds that the readings may put against a decoded code, summed over the modules that it overrules."""


def read(log_odds: Floats) -> tuple[str, Bools] | None:
    """The text and its dark modules, if the code decodes and the readings bear that out.

    They do if the text, encoded afresh, overrules only modules that were in doubt. Encoders may differ on the same
    text, so it is also enough that no module was in doubt.
    """
    import segno
    import zxingcpp

    dark = log_odds > 0
    picture = np.pad(~dark, 4, constant_values=True).repeat(3, axis=0).repeat(3, axis=1).astype(np.uint8) * 255
    code = zxingcpp.read_barcode(picture, formats=zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode), is_pure=True)
    if code is None:
        return None
    if np.exp(-np.logaddexp(0, np.abs(log_odds))).sum() < _WRONG_MODULES:
        return code.text, dark
    version = (len(dark) - 17) // 4
    for mask in range(8):
        try:
            made = segno.make_qr(code.bytes, code.ec_level, version, mask=mask, boost_error=False)
        except segno.DataOverflowError:
            return None
        for modules in (np.array(made.matrix, bool), np.array(made.matrix, bool).T):
            if np.abs(log_odds[modules != dark]).sum() < _OBJECTION:
                return code.text, modules
    return None


def text_in(image: Floats) -> str | None:
    """The text of a QR code that a reader finds in an image as it stands, dark on bright or bright on dark."""
    import zxingcpp

    low, high = np.quantile(image[::4, ::4], (0.01, 0.99))
    grey = (255 * np.clip((image - low) / (high - low or 1), 0, 1)).astype(np.uint8)
    code = zxingcpp.read_barcode(grey, formats=zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode), try_invert=True)
    return code.text if code else None
