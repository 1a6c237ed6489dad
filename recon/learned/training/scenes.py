"""Synthetic mm-wave and THz scenes: objects laid out on a fine grid, seen through a diffraction-limited system."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import fft

from maskraster.recon.arrays import Floats, Shape
from maskraster.recon.learned.training.shapes import draw_outline, log_uniform

FINE = 3
"""Fine pixels to one image pixel, along each axis."""
MARGIN = 3
"""Image pixels drawn beyond each border, so that the blur's wrap-around stays out of view."""


def draw_scene(rng: Generator, shape: Shape, family: str | None = None) -> Floats:
    """A scene with values from 0 to 1, from one of `FAMILIES` or from their training mix."""
    draw, _ = FAMILIES[family or rng.choice(list(FAMILIES), p=[share for _, share in FAMILIES.values()])]
    rows, cols = (fft.next_fast_len(FINE * (side + 2 * MARGIN), real=True) for side in shape)
    while np.ptp(scene := _pixels(rng, draw(rng, (rows, cols)), shape)) < 0.02:
        pass
    scene = _stretched(scene)
    if rng.random() < 0.5:
        scene += log_uniform(rng, 0.001, 0.02) * rng.standard_normal(shape)
    if rng.random() < 0.08:
        scene += log_uniform(rng, 0.003, 0.04) * rng.standard_normal((shape[0], 1) if rng.random() < 0.5 else shape[1])
    if rng.random() < 0.2:
        for _ in range(rng.integers(1, 5)):
            scene += rng.choice([-1, 1]) * log_uniform(rng, 0.1, 0.8) * draw_defect(rng, shape)
    return _stretched(scene)


def draw_defect(rng: Generator, shape: Shape) -> Floats:
    """Ones on one to three neighbouring pixels."""
    defect = np.zeros(shape)
    corner = rng.integers(np.subtract(shape, 1))
    cells = rng.choice(4, rng.integers(1, 4), replace=False)
    defect[corner[0] + cells // 2, corner[1] + cells % 2] = 1
    return defect


def _stretched(image: Floats) -> Floats:
    return (image - image.min()) / max(float(np.ptp(image)), 1e-9)


def _pixels(rng: Generator, fine: Floats, shape: Shape) -> Floats:
    edge = FINE * MARGIN
    view = (edge, edge, edge + FINE * shape[1], edge + FINE * shape[0])
    method = Image.Resampling(int(rng.choice([Image.Resampling.BOX, Image.Resampling.LANCZOS], p=[0.4, 0.6])))
    return np.array(Image.fromarray(fine.astype(np.float32)).resize(shape[::-1], method, view), float)


def _frequencies(shape: Shape) -> tuple[Floats, Floats]:
    """In cycles per image pixel."""
    down, across = (fft.fftfreq(side, 1 / FINE).astype(np.float32) for side in shape)
    return down[:, None], across


def _field(rng: Generator, shape: Shape, grain: float) -> Floats:
    """Smooth noise of about unit variance, with features of `grain` image pixels."""
    stretch = log_uniform(rng, 0.3, 3) if rng.random() < 0.3 else 1
    knots = np.minimum(shape, shape / (FINE * grain * np.array([stretch, 1 / stretch])) + 2).astype(int)
    coarse = Image.fromarray(rng.standard_normal(tuple(knots), np.float32))
    return np.asarray(coarse.resize(shape[::-1], Image.Resampling.BICUBIC))


def _clutter(rng: Generator, shape: Shape) -> Floats:
    """Noise on several scales at once."""
    grains = log_uniform(rng, 0.8, 6) * 2.5 ** np.arange(3)
    weights = grains ** rng.uniform(0, 1.3)
    weights /= np.linalg.norm(weights)
    return np.sum([float(weight) * _field(rng, shape, grain) for weight, grain in zip(weights, grains, strict=True)], 0)


def _layout(rng: Generator, shape: Shape) -> Floats:
    """Reflectance or brightness: a few objects on a background, perhaps inside or on top of a larger one."""
    side, middle = min(shape) - 2 * FINE * MARGIN, complex(*shape[::-1]) / 2
    scene = np.full(shape, rng.choice([0, 0, rng.uniform(0, 0.3), rng.uniform(0, 1)]), np.float32)
    if rng.random() < 0.35:
        scene += log_uniform(rng, 0.01, 0.2) * _field(rng, shape, rng.uniform(10, 50))
    if rng.random() < 0.25:
        scene += log_uniform(rng, 0.005, 0.12) * _clutter(rng, shape)
    count = rng.choice([1, 2, 3, 4, 6, 10, 18], p=[0.22, 0.2, 0.17, 0.15, 0.12, 0.09, 0.05])
    tilt, aligned = rng.choice([0, rng.normal(0, 0.06)]), rng.choice([0, 0.5, 1])
    alike, additive = rng.random() < 0.3, rng.random() < 0.25
    aspect = log_uniform(rng, 0.7, 1.4) if rng.random() < 0.4 else 1
    for index in range(count):
        main = index == 0 and rng.random() < 0.8
        radius = side * (rng.uniform(0.27, 0.6) if main else log_uniform(rng, 0.06, 0.5 / count**0.2))
        offset = side * complex(*(rng.normal(0, 0.07, 2) if main else rng.uniform(-0.42, 0.42, 2)))
        angle = tilt + np.pi / 2 * rng.integers(4) if rng.random() < aligned else rng.uniform(0, 2 * np.pi)
        cover = draw_outline(rng, shape, middle + offset, radius * np.exp(1j * angle), aspect)
        level: Floats | float = 1.0 if alike else rng.uniform(0 if index else 0.15, 1)
        if rng.random() < 0.45:
            level = level * np.exp(log_uniform(rng, 0.05, 0.6) * _field(rng, shape, log_uniform(rng, 2, 25)))
        scene += cover * (level if additive else level - scene)
    if rng.random() < 0.2:
        scene *= np.exp(rng.uniform(0.1, 0.6) * _field(rng, shape, rng.uniform(15, 50)))
    return scene


def _heap(rng: Generator, shape: Shape) -> Floats:
    """Many objects of all sizes lying on one another, which gives the statistics of everyday scenes."""
    scene = 0.5 + log_uniform(rng, 0.03, 0.25) * _clutter(rng, shape)
    shading = log_uniform(rng, 0.03, 0.3) * _clutter(rng, shape)
    for radius in np.geomspace(0.7, log_uniform(rng, 0.04, 0.2), rng.integers(6, 25)) * min(shape):
        centre = complex(*rng.uniform(0, shape[::-1]))
        cover = draw_outline(rng, shape, centre, radius * np.exp(2j * np.pi * rng.random()), 1)
        scene += cover * (rng.random() + rng.normal() * shading - scene)
    return scene


def _diffracted(rng: Generator, field: np.ndarray, blur: float, hard_edged: bool) -> np.ndarray:
    """Low-pass with a spot of about `blur` image pixels rms. A hard-edged pupil gives side lobes."""
    stretch = log_uniform(rng, 0.6, 1.7) if rng.random() < 0.4 else 1
    down, across = _frequencies(field.shape)
    down, across = 2 * np.pi * blur * stretch * down, 2 * np.pi * blur / stretch * across
    if hard_edged:
        radius = np.maximum(abs(down), abs(across)) if rng.random() < 0.5 else np.hypot(down, across)
        pupil = (radius < 1.9) * (1 - rng.uniform(0, 1) * (radius / 1.9) ** 2)
    else:
        halo, squared = rng.choice([0, rng.uniform(0, 0.4)]).item(), down**2 + across**2
        pupil = (1 - halo) * np.exp(-np.minimum(squared / 2, 30)) + halo / (1 + 8 * squared)
    return fft.ifft2(fft.fft2(field) * pupil)


def _displayed(rng: Generator, image: Floats) -> Floats:
    """The detector's own noise, and a response that may bend or saturate."""
    image = _stretched(image)
    if rng.random() < 0.35:
        image = image + log_uniform(rng, 0.003, 0.04) * _field(rng, image.shape, log_uniform(rng, 0.5, 2.5))
    if rng.random() < 0.3:
        image = np.abs(image) ** log_uniform(rng, 0.5, 2)
    if rng.random() < 0.3:
        image = np.clip(image, rng.choice([0, rng.uniform(0, 0.3)]), rng.choice([1, rng.uniform(0.5, 1)]))
    return image


def _sharp(rng: Generator, shape: Shape) -> Floats:
    return _layout(rng, shape)


def _blurred(rng: Generator, shape: Shape) -> Floats:
    blur = log_uniform(rng, 0.3, 1.8)
    return _displayed(rng, _diffracted(rng, _layout(rng, shape), blur, rng.random() < 0.2).real)


def _coherent(rng: Generator, shape: Shape) -> Floats:
    """The magnitude of a field: ringing, fringes between layers, and speckle from rough surfaces."""
    layout = _layout(rng, shape)
    phase = log_uniform(rng, 0.1, 2.5) * _field(rng, shape, log_uniform(rng, 1.5, 20))
    phase = phase + layout * float(rng.choice([0, rng.uniform(0, 6)]))
    if rng.random() < 0.25:
        layout = layout + log_uniform(rng, 0.5, 4) * np.hypot(*np.gradient(layout))  # edges scatter most
    field = layout * (np.cos(phase) + 1j * np.sin(phase))
    if rng.random() < 0.5:
        field += log_uniform(rng, 0.005, 0.12) * _speckle(rng, shape, 1)
    return _displayed(rng, np.abs(_diffracted(rng, field, log_uniform(rng, 0.25, 1.5), rng.random() < 0.65)))


def _layered(rng: Generator, shape: Shape) -> Floats:
    """A coherent image of rough objects, with packaging or an echo that lies out of focus. Some are shown in dB."""
    layout = _layout(rng, shape)
    field = _reflected(rng, layout)
    if rng.random() < 0.75:
        echo = rng.random() < 0.3
        other = np.roll(layout, rng.integers(-6 * FINE, 6 * FINE, 2).tolist(), (0, 1)) if echo else _layout(rng, shape)
        field = field + log_uniform(rng, 0.06, 0.5) * _defocused(_reflected(rng, other), rng.uniform(-12, 12))
    field = _defocused(field, rng.choice([0, rng.uniform(-5, 5)]))
    field = field + log_uniform(rng, 0.005, 0.1) * _speckle(rng, shape, 1)
    image = _stretched(np.abs(_diffracted(rng, field, log_uniform(rng, 0.25, 1.1), rng.random() < 0.8)))
    return _displayed(rng, np.log(image + log_uniform(rng, 0.03, 0.5)) if rng.random() < 0.25 else image)


def _reflected(rng: Generator, layout: Floats) -> np.ndarray:
    """The field from a bent surface: partly a mirror's, partly scattered."""
    phase = log_uniform(rng, 0.2, 3) * _field(rng, layout.shape, log_uniform(rng, 3, 30)) + rng.uniform(0, 7)
    scattered = log_uniform(rng, 0.03, 0.6) * _speckle(rng, layout.shape, log_uniform(rng, 0.7, 3))
    return layout * (np.cos(phase) + 1j * np.sin(phase) + scattered)


def _speckle(rng: Generator, shape: Shape, grain: float) -> np.ndarray:
    return _field(rng, shape, grain) + 1j * _field(rng, shape, grain)


def _defocused(field: np.ndarray, spread: float) -> np.ndarray:
    """Fresnel propagation. `spread` is the wavelength times the distance, in square image pixels."""
    down, across = (np.exp(-1j * np.pi * float(spread) * axis**2) for axis in _frequencies(field.shape))
    return fft.ifft2(fft.fft2(field) * down * across) if spread else field


def _cluttered(rng: Generator, shape: Shape) -> Floats:
    return _displayed(rng, _diffracted(rng, _heap(rng, shape), log_uniform(rng, 0.2, 1.3), False).real)


def _two_level(rng: Generator, shape: Shape) -> Floats:
    """Square modules, as in a QR code, or the level set of a random field."""
    if rng.random() < 0.35:
        return (_clutter(rng, shape) > rng.uniform(-1, 1)).astype(np.float32)
    module = FINE * rng.choice([1, 2, log_uniform(rng, 1.3, 7), log_uniform(rng, 1.3, 7)])
    down, across = ((np.arange(side) // module).astype(int) for side in shape)
    scene = (rng.random((down[-1] + 1, across[-1] + 1)) < rng.uniform(0.2, 0.6))[down][:, across]
    quiet = int(rng.choice([0, rng.uniform(0.1, 0.28)]) * min(shape))
    return np.pad(scene[quiet : shape[0] - quiet, quiet : shape[1] - quiet], quiet).astype(np.float32)


def _texture(rng: Generator, shape: Shape) -> Floats:
    """Grain, clutter or a weave over the whole field, perhaps with objects in it."""
    scene = _clutter(rng, shape) if rng.random() < 0.5 else _field(rng, shape, log_uniform(rng, 0.4, 5))
    if rng.random() < 0.35:
        down, across = np.indices(shape) / FINE
        for _ in range(rng.integers(1, 3)):
            wave = log_uniform(rng, 0.3, 2.2) * np.exp(1j * rng.uniform(0, 7))
            scene = scene + log_uniform(rng, 0.5, 5) * np.sin(wave.real * down + wave.imag * across + rng.uniform(0, 7))
    return _stretched(scene) + rng.choice([0, rng.uniform(0, 2)]) * _layout(rng, shape)


def _plain(rng: Generator, shape: Shape) -> Floats:
    """What a rig is tried out on: a gradient, a beam or a straight edge, often along an axis."""
    angle = rng.choice([rng.uniform(0, 2 * np.pi), np.pi / 2 * rng.integers(4)])
    down, across = np.indices(shape) / max(shape) - rng.uniform(0.25, 0.75, (2, 1, 1))
    along, kind = np.cos(angle) * down + np.sin(angle) * across, rng.random()
    if kind < 0.4:
        return along + rng.choice([0, rng.normal()]) * along**2
    if kind < 0.6:
        return np.exp(-(down**2 + across**2) / log_uniform(rng, 0.01, 0.3))
    return np.tanh(along * max(shape) / FINE / log_uniform(rng, 0.2, 2))


def _photograph(rng: Generator, shape: Shape) -> Floats:
    """A scene that fills the frame: a heap or a layout from further away, in uneven light, with textured surfaces."""
    wide = (round(shape[0] * (zoom := rng.uniform(1.2, 2))), round(shape[1] * zoom))
    scene = _heap(rng, wide) if rng.random() < 0.5 else _layout(rng, wide) + rng.uniform(0.2, 0.8) * _layout(rng, wide)
    grain = log_uniform(rng, 0.02, 0.2) * _field(rng, wide, log_uniform(rng, 0.7, 3))
    scene = scene * np.exp(rng.uniform(0, 0.4) * _field(rng, wide, 30)) + grain * (
        scene > np.quantile(scene, rng.random())
    )
    scene = np.asarray(Image.fromarray(scene.astype(np.float32)).resize(shape[::-1], Image.Resampling.BILINEAR))
    return _displayed(rng, _diffracted(rng, scene, log_uniform(rng, 0.15, 0.7), False).real)


def _surfaces(rng: Generator, shape: Shape) -> Floats:
    """Overlapping surfaces that each have their own shading, grain or stripes, some of them larger than the frame."""
    down, across = np.indices(shape, np.float32) / FINE
    wave = log_uniform(rng, 0.4, 2.5) * np.exp(1j * rng.uniform(0, 7))
    bend = log_uniform(rng, 0.2, 6) * _field(rng, shape, rng.uniform(8, 30))
    stripes = np.tanh(2 * np.sin(float(wave.real) * down + float(wave.imag) * across + bend))
    fills = [
        _field(rng, shape, rng.uniform(8, 40)),
        _clutter(rng, shape),
        _field(rng, shape, rng.uniform(0.7, 3)),
        stripes,
    ]
    scene, upright = rng.random() + 0.15 * fills[0], rng.choice([0, 0.8])
    for radius in np.geomspace(1.2, log_uniform(rng, 0.03, 0.25), rng.integers(4, 22)) * min(shape):
        angle = np.pi / 2 * rng.integers(4) if rng.random() < upright else rng.uniform(0, 2 * np.pi)
        cover = draw_outline(rng, shape, complex(*rng.uniform(0, shape[::-1])), radius * np.exp(1j * angle), 1)
        fill = rng.choice([-1, 1]).item() * log_uniform(rng, 0.02, 0.25) * fills[rng.choice(4, p=[0.4, 0.3, 0.2, 0.1])]
        scene += cover * (rng.random() + fill - scene)
    return _displayed(rng, _diffracted(rng, scene, log_uniform(rng, 0.1, 0.8), False).real)


def _in_phase(rng: Generator, shape: Shape) -> Floats:
    """What a lock-in's X shows of a coherent field, in focus or not."""
    field = _defocused(_reflected(rng, _layout(rng, shape)), rng.choice([0, rng.uniform(-15, 15)]))
    return _stretched(_diffracted(rng, field, log_uniform(rng, 0.2, 0.9), False).real)


FAMILIES: dict[str, tuple[Callable[[Generator, Shape], Floats], float]] = {
    "sharp": (_sharp, 0.08),
    "blurred": (_blurred, 0.17),
    "coherent": (_coherent, 0.19),
    "layered": (_layered, 0.19),
    "cluttered": (_cluttered, 0.07),
    "photograph": (_photograph, 0.09),
    "surfaces": (_surfaces, 0.09),
    "in-phase": (_in_phase, 0.02),
    "two-level": (_two_level, 0.03),
    "texture": (_texture, 0.04),
    "plain": (_plain, 0.03),
}
"""Each family's drawing and its share of the training mix."""
