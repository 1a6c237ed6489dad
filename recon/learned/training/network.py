"""One step of the recurrent network. Training unrolls it; the solver runs its ONNX export in a loop."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from maskraster.recon.learned.training.features import PLANES, compressed, difference_filters, image_planes, mean_inside


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.relu(self.first(features), inplace=True))


class Network(nn.Module):
    """Filters at the image's own size, gated by a U-Net at a half and a quarter of it.

    The U-Net decides what lies where, and so how much of each filter's output to apply at each pixel. It is steered
    by the noise, the coverage and its own state.
    """

    def __init__(self, width: int = 64, coarse: int = 128, depth: int = 2, fine: int = 32) -> None:
        super().__init__()
        self.width = width
        self.differences = nn.Buffer(difference_filters(), persistent=False)
        self.context = nn.Sequential(nn.Linear(4 + width, 64), nn.SiLU(), nn.Linear(64, 3 * width + 2))
        self.filters = nn.Conv2d(PLANES, fine, 3, padding=1)
        self.entry_gates = nn.Conv2d(PLANES, fine, 3, padding=1)
        self.enter = nn.Conv2d(fine, width, 2, stride=2, bias=False)
        self.before = Block(width)
        self.down = nn.Conv2d(width, coarse, 2, stride=2, bias=False)
        self.middle = nn.Sequential(*(Block(coarse) for _ in range(depth)))
        self.up = nn.ConvTranspose2d(coarse, width, 2, stride=2, bias=False)
        self.after = Block(width)
        self.exit_gates = nn.ConvTranspose2d(width, fine, 2, stride=2, bias=False)
        # Each gives a change and a spread for the four pixels of a cell.
        self.leave = nn.Conv2d(width, 2 * 4, 3, padding=1)
        self.leave_filtered = nn.Conv2d(fine, 2 * 4, 4, stride=2, padding=1, bias=False)
        for last in (self.leave, self.leave_filtered):
            last.weight.data *= 0.1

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
        total = correction + memory
        size = (mean_inside(total**2, inside) + (0.1 * noise) ** 2).sqrt().clamp(max=2)
        fresh = (mean_inside(correction**2, inside) + (0.01 * noise) ** 2).sqrt()
        levels = [size.log() + 2, (fresh / size).log(), noise.log() + 3, 2 * mean_inside(coverage, inside).log() + 3]
        summary = torch.cat([torch.cat(levels, 1).flatten(1) / 2, state.detach().mean((2, 3)).float()], 1)
        gain, bias, keep, rates = self.context(summary)[..., None, None].split([self.width] * 3 + [2], 1)
        length, fading = rates.sigmoid().split(1, 1)

        held = image + 2 * length * correction
        kind = torch.bfloat16 if image.is_cuda else torch.float32
        shown = [*image_planes(held, total, size, inside), compressed(correction / size, 24), coverage, inside]
        differences = F.conv2d(held / size, self.differences, padding=2).to(kind)
        planes = torch.cat([torch.cat(shown, 1).to(kind), 2 * F.softsign(differences)], 1)
        planes = planes.contiguous(memory_format=torch.channels_last)
        with torch.autocast("cuda", torch.bfloat16, enabled=image.is_cuda):
            filtered = self.filters(planes)
            features = self.enter(filtered * self.entry_gates(planes).tanh())
            features = torch.addcmul(bias.to(kind), features, (1 + gain).to(kind))
            features = self.before(torch.addcmul(features, state.to(kind), keep.sigmoid().to(kind)))
            features = self.after(features + self.up(self.middle(self.down(features))))
            # With the planes compressed, and the size and the state bounded, no step can feed on its own growth.
            state = features * (features.square().mean(1, keepdim=True) + 0.1).rsqrt()
            cells = self.leave(state).float() + self.leave_filtered(filtered * self.exit_gates(state)).float()
        change, spread = F.pixel_shuffle(cells.contiguous(), 2).split(1, 1)
        return (held + size * change) * inside, fading * total, state, size.detach().log() + spread
