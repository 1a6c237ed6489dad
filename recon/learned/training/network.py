"""One step of the recurrent network. Training unrolls it; the solver runs its ONNX export in a loop."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_PLANES = 8
_DIFFERENCES = (
    [[0, 0, 0], [0, -1, 1], [0, 0, 0]],
    [[0, 0, 0], [0, -1, 0], [0, 1, 0]],
    [[0, 0, 0], [0, -1, 0], [0, 0, 1]],
    [[0, 0, 0], [0, -1, 0], [1, 0, 0]],
    [[0, 0, 0], [1, -2, 1], [0, 0, 0]],
    [[0, 1, 0], [0, -2, 0], [0, 1, 0]],
    [[0, 0, 0], [0, 1, -1], [0, -1, 1]],
    [[1, -2, 1], [-2, 4, -2], [1, -2, 1]],
)
"""Along a strong edge one of these stays small, and so shows errors that the edge would otherwise drown."""


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.relu(self.first(features), inplace=True))


class Network(nn.Module):
    """A U-Net at a half and a quarter of the image's size, steered by the noise, the coverage and its own state."""

    def __init__(self, width: int = 64, coarse: int = 128, depth: int = 2) -> None:
        super().__init__()
        self.width = width
        self.context = nn.Sequential(nn.Linear(4 + width, 64), nn.SiLU(), nn.Linear(64, 3 * width + 2))
        self.enter = nn.Conv2d(_PLANES, width, 4, stride=2, padding=1, bias=False)
        self.before = Block(width)
        self.down = nn.Conv2d(width, coarse, 2, stride=2, bias=False)
        self.middle = nn.Sequential(*(Block(coarse) for _ in range(depth)))
        self.up = nn.ConvTranspose2d(coarse, width, 2, stride=2, bias=False)
        self.after = Block(width)
        self.leave = nn.Conv2d(width, 2 * 4, 3, padding=1)
        self.leave.weight.data *= 0.1
        self.differences = nn.Buffer(torch.tensor(_DIFFERENCES).float()[:, None], persistent=False)
        self.enter_differences = nn.Conv2d(len(_DIFFERENCES), width, 4, stride=2, padding=1, bias=False)
        self.enter_differences.weight.data.zero_()

    def forward(
        self,
        image: Tensor,
        correction: Tensor,
        memory: Tensor,
        state: Tensor,
        coverage: Tensor,
        inside: Tensor,
        noise: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The next image, memory and state, and the log of each pixel's standard deviation.

        `correction` would take the image back onto the readings, and `memory` is the fading sum of earlier ones.
        Their size is the unit of what the network sees and of what it changes, so it works alike at any SNR.
        """
        share, neighbours = inside.mean((2, 3), keepdim=True), _box_sum(inside).clamp(min=1)

        def mean(planes: Tensor) -> Tensor:
            return planes.mean((2, 3), keepdim=True) / share

        def detail(planes: Tensor) -> Tensor:
            return (planes - _box_sum(planes) / neighbours) * inside

        total = correction + memory
        size = (mean(total**2) + (0.1 * noise) ** 2).sqrt().clamp(max=2)
        fresh = (mean(correction**2) + (0.01 * noise) ** 2).sqrt()
        levels = [size.log() + 2, (fresh / size).log(), noise.log() + 3, 2 * mean(coverage).log() + 3]
        summary = torch.cat([torch.cat(levels, 1).flatten(1) / 2, state.detach().mean((2, 3)).float()], 1)
        gain, bias, keep, rates = self.context(summary)[..., None, None].split([self.width] * 3 + [2], 1)
        length, fading = rates.sigmoid().split(1, 1)

        held = image + 2 * length * correction
        edges, pull = detail(held) / size, total / size
        edges = edges / (1 + edges.abs() / 2).sqrt()
        tones = [held / (1 + held.abs() / 8), (3 * held).tanh()]
        planes = [*tones, edges, pull, 2 * detail(pull), correction / size, coverage, inside]
        differences = F.conv2d(held / size, self.differences, padding=1).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
            features = self.enter(torch.stack([plane[:, 0] for plane in planes], 3).permute(0, 3, 1, 2))
            kind = features.dtype
            features = features + self.enter_differences(F.softsign(differences.to(kind)) * 2)
            features = torch.addcmul(bias.to(kind), features, (1 + gain).to(kind))
            features = self.before(torch.addcmul(features, state.to(kind), keep.sigmoid().to(kind)))
            features = self.after(features + self.up(self.middle(self.down(features))))
            change, spread = F.pixel_shuffle(self.leave(features).float().contiguous(), 2).split(1, 1)
        # With the tones, the size and the state all bounded, no step can feed on its own growth.
        state = features * (features.square().mean((1, 2, 3), keepdim=True) + 1e-4).rsqrt()
        return (held + size * change) * inside, fading * total, state, size.detach().log() + spread


def _box_sum(planes: Tensor) -> Tensor:
    padded = F.pad(planes, (1, 1, 1, 1))
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
