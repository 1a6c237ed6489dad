"""What the network is shown of an image: fixed planes, each bounded or growing far more slowly than the image."""

import torch
from torch import Tensor
from torch.nn import functional as F

PLANES = 24


def difference_filters() -> Tensor:
    """Along a strong edge one of these stays small, and so shows errors that the edge would otherwise drown."""
    first, second, third = (0, 0, -1, 1, 0), (0, 1, -2, 1, 0), (0, -0.5, 1.5, -1.5, 0.5)
    middle = torch.tensor([0.0, 0, 1, 0, 0])
    filters = []
    for taps in torch.tensor([first, second, third]):
        filters += [middle.outer(taps), taps.outer(middle)]
    for taps in torch.tensor([first, second]).float():
        filters += [taps.diag(), taps.diag().flip(1), taps.outer(taps)]
    return torch.stack(filters)[:, None]


def mean_inside(planes: Tensor, inside: Tensor) -> Tensor:
    return planes.mean((2, 3), keepdim=True) / inside.mean((2, 3), keepdim=True)


def image_planes(image: Tensor, total: Tensor, size: Tensor, inside: Tensor) -> list[Tensor]:
    """The image's tones, its detail, the pull of the readings, and its distance from its own darkest and brightest.

    A background is mostly the darkest part, and how near a pixel is to that says whether its error can be removed.
    """
    neighbours = _box_sum(inside).clamp(min=1)
    smooth = _box_sum(image) / neighbours
    edges, pull = (image - smooth) * inside / size, compressed(total / size, 24)
    above, below = ((image - _extreme(smooth.detach(), sign / size.detach(), inside)) / size for sign in (-1, 1))
    return [
        compressed(image, 8),
        (3 * image).tanh(),
        edges * (1 + edges.abs() / 2).rsqrt(),
        pull,
        2 * (pull - _box_sum(pull) / neighbours) * inside,
        2 * (1 - F.softsign(above)) * inside,
        2 * (1 + F.softsign(below)) * inside,
        ((1 + above.square()).log() / 4 - 1) * inside,
        (-(above / 3).square()).exp() * pull,
    ]


def compressed(planes: Tensor, limit: float) -> Tensor:
    return planes / (1 + planes.abs() / limit)


def _extreme(planes: Tensor, sharpness: Tensor, inside: Tensor) -> Tensor:
    """A soft maximum, or a soft minimum where `sharpness` is negative."""
    weights = (sharpness * planes - 1e6 * (1 - inside)).flatten(1).softmax(1)
    return (weights * planes.flatten(1)).sum(1)[:, None, None, None]


def _box_sum(planes: Tensor) -> Tensor:
    padded = F.pad(planes, (1, 1, 1, 1))
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
