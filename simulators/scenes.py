"""Scenes for the simulated bench, from 0 (dark) to 1 (bright): drawn by code, or read from a picture."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from maskraster.config.errors import UserError

QR_TEXT = "MASKRASTER"
_ROWS, _COLS, _SCALE = 41, 43, 12
_LARGEST_SIDE = 2048


class _Sketch:
    """Drawing in the cells of a 41 x 43 image, x across and y down."""

    def __init__(self) -> None:
        self._image = Image.new("F", (_COLS * _SCALE, _ROWS * _SCALE))
        self._draw = ImageDraw.Draw(self._image)

    def polygon(self, level: float, *xy: float) -> None:
        self._draw.polygon([value * _SCALE for value in xy], level)

    def box(self, level: float, left: float, top: float, right: float, bottom: float) -> None:
        left, top, right, bottom = (round(edge * _SCALE) for edge in (left, top, right, bottom))
        self._draw.rectangle((left, top, right - 1, bottom - 1), level)

    def oval(self, level: float, x: float, y: float, across: float, down: float | None = None) -> None:
        down = down or across
        self._draw.ellipse([value * _SCALE for value in (x - across, y - down, x + across, y + down)], level)

    def array(self) -> np.ndarray:
        return np.asarray(self._image, float)


def _scissors(sketch: _Sketch) -> None:
    sketch.polygon(0.85, 12.5, 27, 19.5, 17.5, 33.5, 2.5, 31, 9.5, 23.5, 20.5, 15.5, 29)
    sketch.polygon(1, 29.5, 26, 24, 17.5, 12, 2, 13.5, 9, 19.5, 20.5, 26.5, 28)
    for x, y, across, down in ((11.5, 32, 6, 6), (30.5, 31.5, 6, 7)):
        sketch.oval(1, x, y, across, down)
        sketch.oval(0, x, y, across - 2.4, down - 2.4)
    sketch.oval(0.45, 21.6, 19, 1.1)


def _car(sketch: _Sketch) -> None:
    sketch.polygon(0.85, 2.5, 27, 2.5, 20, 7, 18.5, 11.5, 10.5, 26, 10.5, 32, 18, 39, 19.5, 40.5, 22.5, 40.5, 27)
    sketch.polygon(0.2, 10, 18, 13, 12.5, 18, 12.5, 18, 18)
    sketch.polygon(0.2, 20, 18, 20, 12.5, 25, 12.5, 29.3, 18)
    for x in (11, 32):
        sketch.oval(0, x, 27.5, 5.4)
        sketch.oval(0.55, x, 27.5, 4.4)
        sketch.oval(1, x, 27.5, 2)


def _barred_hole(sketch: _Sketch) -> None:
    sketch.box(1, 5, 4, 38, 37)
    sketch.oval(0, 21.5, 20.5, 11.5)
    sketch.box(1, 19.5, 8, 23.5, 33)
    sketch.oval(0, 9.5, 8.5, 1.8)


def _qr_code(sketch: _Sketch) -> None:
    import segno

    module, left, top = 1.6, 4.7, 3.7
    sketch.box(1, 0, 0, _COLS, _ROWS)
    for row, col in np.argwhere(np.array(segno.make_qr(QR_TEXT, error="q").matrix)):
        x, y = left + col * module, top + row * module
        sketch.box(0, x, y, x + module, y + module)


def _target(sketch: _Sketch) -> None:
    """A sheet with an F that no turn or mirror maps onto itself, slits, and tabs that run out under the field stop."""
    letter = ((0.24, 0.36, 0.20, 0.78), (0.36, 0.70, 0.20, 0.32), (0.36, 0.58, 0.43, 0.54))
    upright_slits = ((x, x + 0.04, 0.64, 0.80) for x in (0.48, 0.56, 0.64))
    level_slits = ((0.76, 0.92, y, y + 0.04) for y in (0.20, 0.28, 0.36))
    tabs = ((0, 0.12, 0.12, 0.45), (0.86, 1, 0.55, 0.88), (0.52, 0.88, 0, 0.11), (0.10, 0.46, 0.88, 1))
    sketch.box(1, 0, 0, _COLS, _ROWS)
    for left, right, top, bottom in (*letter, *upright_slits, *level_slits, *tabs):
        sketch.box(0, left * _COLS, top * _ROWS, right * _COLS, bottom * _ROWS)


def _uniform(level: float) -> Callable[[_Sketch], None]:
    return lambda sketch: sketch.box(level, 0, 0, _COLS, _ROWS)


_SCENES = {
    "scissors": _scissors,
    "car": _car,
    "barred-hole": _barred_hole,
    "qr": _qr_code,
    "target": _target,
    "hot": _uniform(1),
    "cold": _uniform(0),
    "mirror": _uniform(1),
    "blank": _uniform(0),
}


def _grey(picture: Image.Image) -> Image.Image:
    """What is transparent is the background: white behind a dark drawing, and black behind a bright one."""
    if not picture.has_transparency_data:
        return picture.convert("F")
    coloured = picture.convert("RGBA")
    grey, opacity = np.asarray(coloured.convert("F")), np.asarray(coloured.getchannel("A")) / np.float32(255)
    background = 255 if np.sum(opacity * (grey - 127.5)) < 0 else 0
    return Image.fromarray(background + opacity * (grey - background))


def scene_names() -> list[str]:
    return list(_SCENES)


def load_scene(name_or_path: str | Path) -> np.ndarray:
    """A picture is turned to grey and stretched over the range 0 to 1."""
    if draw := _SCENES.get(str(name_or_path)):
        sketch = _Sketch()
        draw(sketch)
        return sketch.array()
    if not Path(name_or_path).is_file():
        raise UserError(f"There is no scene {str(name_or_path)!r}. Give a picture file or one of {', '.join(_SCENES)}.")
    try:
        with Image.open(name_or_path) as picture:
            grey = _grey(ImageOps.exif_transpose(picture))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"Cannot read the scene {name_or_path}: {error}. Give a PNG, JPEG or TIFF picture.") from None
    grey.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE), Image.Resampling.BOX)
    scene = np.asarray(grey, float)
    if not np.isfinite(scene).all():
        raise UserError(f"The scene {name_or_path} holds pixels that are not finite numbers. Replace them.")
    return (scene - scene.min()) / np.ptp(scene) if np.ptp(scene) else (scene > 0).astype(float)
