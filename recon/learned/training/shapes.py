"""Random outlines of the things that labs image: tools, plates, boxes, lettering and test targets."""

from collections.abc import Callable
from functools import cache
from string import ascii_uppercase, digits

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from maskraster.recon.arrays import Floats, Shape

SOLID, HOLE = 255, 0
_CIRCLE = np.exp(2j * np.pi * np.arange(28) / 28)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Pen:
    """Draws in an object's own frame: points are complex numbers, and the object spans about -1 to 1."""

    def __init__(self, shape: Shape, centre: complex, axis: complex, aspect: float) -> None:
        self.picture = Image.new("L", shape[::-1])
        self._draw, self._centre, self._axis, self._aspect = ImageDraw.Draw(self.picture), centre, axis, aspect

    def polygon(self, points: np.ndarray, ink: int = SOLID) -> None:
        turned = self._axis * points
        placed = self._centre + turned.real * self._aspect + 1j * turned.imag / self._aspect
        self._draw.polygon(placed.view(float).tolist(), fill=ink)

    def ellipse(self, at: complex, width: float, height: float, ink: int = SOLID) -> None:
        self.polygon(at + width * _CIRCLE.real + 1j * height * _CIRCLE.imag, ink)

    def box(self, at: complex, width: float, height: float, ink: int = SOLID) -> None:
        self.polygon(at + width * np.array([-1, 1, 1, -1]) + 1j * height * np.array([-1, -1, 1, 1]), ink)

    def stroke(self, start: complex, bend: complex, end: complex, widths: tuple[float, float]) -> None:
        """A curved, tapering bar with round ends."""
        t = np.linspace(0, 1, 9)
        path = (1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end
        side = 1j * np.exp(1j * np.angle((1 - t) * (bend - start) + t * (end - bend))) * np.interp(t, (0, 1), widths)
        self.polygon(np.r_[path + side, (path - side)[::-1]])
        for at, width in zip((start, end), widths, strict=True):
            self.ellipse(at, width, width)

    def write(self, text: str, bold: float) -> None:
        size = int(np.clip(2.6 * abs(self._axis) / len(text) ** 0.8, 8, 160))
        at = (self._centre.real, self._centre.imag)
        self._draw.text(at, text, SOLID, _font(size), "mm", stroke_width=round(bold * size))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _point(rng: Generator, reach: float = 1.0) -> complex:
    return complex(*rng.uniform(-reach, reach, 2))


def _ellipse(pen: Pen, rng: Generator) -> None:
    height = 1.0 if rng.random() < 0.5 else rng.uniform(0.2, 1)
    pen.ellipse(0, 1, height)
    if rng.random() < 0.35:
        inner = rng.uniform(0.2, 0.92)
        pen.ellipse(0, inner, inner * height, HOLE)
        if rng.random() < 0.4:
            pen.box(0, rng.uniform(0.1, 1), rng.uniform(0.04, 0.2))


def _plate(pen: Pen, rng: Generator) -> None:
    height = rng.uniform(0.25, 1)
    if rng.random() < 0.3:
        corner = rng.uniform(0.2, 0.7)
        x, y = (np.sign(part) * np.abs(part) ** corner for part in (_CIRCLE.real, _CIRCLE.imag))
        pen.polygon(x + 1j * height * y)
    else:
        pen.box(0, 1, height)
    if rng.random() < 0.25:
        wall = rng.uniform(0.04, 0.2)
        pen.box(0, 1 - wall, height - wall, HOLE)
    elif rng.random() < 0.6:
        _cut_outs(pen, rng, height)


def _cut_outs(pen: Pen, rng: Generator, height: float) -> None:
    for _ in range(rng.integers(1, 7)):
        at, size = complex(rng.uniform(-0.8, 0.8), height * rng.uniform(-0.8, 0.8)), log_uniform(rng, 0.05, 0.35)
        ink = HOLE if rng.random() < 0.75 else int(rng.integers(SOLID))
        if rng.random() < 0.5:
            pen.ellipse(at, size, size, ink)
        else:
            pen.box(at, log_uniform(rng, 0.04, 0.6), size, ink)


def _polygon(pen: Pen, rng: Generator) -> None:
    corners = rng.integers(3, 11)
    turns = (np.arange(corners) + rng.uniform(-0.4, 0.4, corners) * rng.integers(2)) / corners
    pen.polygon(np.exp(2j * np.pi * turns) * rng.uniform(rng.choice([0.25, 0.9]), 1.1, corners))


def _blob(pen: Pen, rng: Generator) -> None:
    angles, lobes = np.linspace(0, 2 * np.pi, 60), np.arange(1, 8)[:, None]
    ripple = (rng.normal(0, 0.3, (7, 1)) / lobes * np.cos(lobes * angles + rng.uniform(0, 7, (7, 1)))).sum(axis=0)
    pen.polygon(0.8 * np.exp(ripple) * (np.cos(angles) + 1j * rng.uniform(0.4, 1) * np.sin(angles)))


def _hinged_tool(pen: Pen, rng: Generator) -> None:
    spread, pivot, width = rng.uniform(0.1, 0.55), rng.uniform(-0.1, 0.55), log_uniform(rng, 0.035, 0.12)
    bow, tip, loop = rng.uniform(0.3, 1.6), rng.uniform(0, 1), rng.uniform(0.13, 0.25) * (rng.random() < 0.5)
    for side in (1j, -1j):
        grip = -0.9 + side * spread
        pen.stroke(grip, (pivot - 0.9) / 2 + side * spread * bow, pivot, (width, width))
        pen.stroke(pivot, (pivot + 1) / 2, 1 - side * spread * tip, (1.4 * width, 0.3 * width))
        if loop:
            pen.ellipse(grip, 1.3 * loop + width, loop + width)
            pen.ellipse(grip, 1.3 * loop - width / 2, loop - width / 2, HOLE)


def _handled_tool(pen: Pen, rng: Generator) -> None:
    width = log_uniform(rng, 0.03, 0.2)
    pen.stroke(-1, _point(rng, 0.15), 1, (width, width * rng.uniform(0.2, 1.2)))
    for _ in range(rng.integers(1, 4)):
        at = complex(rng.choice([-1, 1]) * rng.uniform(0.4, 0.9), rng.normal(0, 0.12))
        length, height = log_uniform(rng, 0.1, 0.5), log_uniform(rng, 0.08, 0.4)
        (pen.box if rng.random() < 0.5 else pen.ellipse)(at, length, height)
        if rng.random() < 0.35:
            (pen.box if rng.random() < 0.5 else pen.ellipse)(at * 1.1, length / 2, height / 2, HOLE)


def _strokes(pen: Pen, rng: Generator) -> None:
    start, width = _point(rng), log_uniform(rng, 0.02, 0.2)
    for _ in range(rng.integers(1, 6)):
        end = _point(rng)
        bend = (start + end) / 2 + _point(rng, 0.7) * rng.integers(2)
        pen.stroke(start, bend, end, (width, width * rng.choice([1, rng.uniform(0.2, 1.5)])))
        start = rng.choice(np.array([start, end, _point(rng)]))


def _assembly(pen: Pen, rng: Generator) -> None:
    mirrored, rounded = rng.random() < 0.5, rng.random()
    for part in range(rng.integers(2, 9)):
        at, width, height = _point(rng, 0.7 if part else 0.1), log_uniform(rng, 0.06, 0.8), log_uniform(rng, 0.06, 0.6)
        draw, ink = (
            pen.ellipse if rng.random() < rounded else pen.box,
            int(rng.choice([SOLID, int(rng.integers(SOLID))])),
        )
        for place in (at, at.conjugate())[: 1 + mirrored]:
            draw(place, width, height, ink)


def _bars(pen: Pen, rng: Generator) -> None:
    edges = np.cumsum(rng.choice([1, rng.uniform(0.7, 1)]) ** np.arange(rng.integers(3, 10)))
    edges = 2 * (edges - edges[0]) / np.ptp(edges) - 1
    duty, height = rng.uniform(0.25, 0.7), rng.uniform(0.3, 1)
    for at, period in zip(edges[1:], np.diff(edges), strict=True):
        pen.box(at - period / 2, duty * period / 2, height)


def _array(pen: Pen, rng: Generator) -> None:
    rows, cols = rng.integers(1, 6), rng.integers(2, 6)
    pitch, growth = 2 / max(rows, cols), rng.choice([1, rng.uniform(0.7, 1)])
    size, draw, ink = pitch * rng.uniform(0.12, 0.42), pen.ellipse if rng.random() < 0.65 else pen.box, SOLID
    if rng.random() < 0.4:
        pen.box(0, pitch * (cols + 0.3) / 2, pitch * (rows + 0.3) / 2)
        ink = HOLE
    for row, col in np.ndindex(rows, cols):
        at = pitch * complex(col - (cols - 1) / 2, row - (rows - 1) / 2)
        draw(at, size * growth**col, size * growth**col, ink)


def _star(pen: Pen, rng: Generator) -> None:
    spokes = rng.integers(3, 13)
    for spoke in range(spokes):
        pen.polygon(np.r_[0, np.exp(2j * np.pi * (spoke + np.linspace(0, 0.5, 4)) / spokes)])


def _lettering(pen: Pen, rng: Generator) -> None:
    pen.write("".join(rng.choice(list(ascii_uppercase + digits), rng.integers(1, 5))), rng.uniform(0, 0.06))


_KINDS: dict[Callable[[Pen, Generator], None], int] = {
    _ellipse: 13,
    _plate: 17,
    _polygon: 7,
    _blob: 8,
    _hinged_tool: 8,
    _handled_tool: 10,
    _strokes: 11,
    _assembly: 11,
    _bars: 5,
    _array: 4,
    _star: 2,
    _lettering: 4,
}


def draw_outline(rng: Generator, shape: Shape, centre: complex, axis: complex, aspect: float) -> Floats:
    """One object's cover, 0 to 1. `axis` holds its radius in pixels and its direction; `aspect` widens it."""
    pen = Pen(shape, centre, axis, aspect)
    list(_KINDS)[rng.choice(len(_KINDS), p=np.array(list(_KINDS.values())) / sum(_KINDS.values()))](pen, rng)
    return np.asarray(pen.picture, np.float32) / SOLID
