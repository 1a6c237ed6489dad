"""What the redrawn figures of the papers share."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from maskraster.recon.arrays import Floats

FOLDER = Path(__file__).parents[1] / "docs" / "figures"


def show(axes: Axes, image: Floats, title: str, levels: Sequence[float] = (0, 1)) -> None:
    axes.imshow(image, cmap="gray", vmin=levels[0], vmax=levels[1], interpolation="nearest")
    axes.set_title(title, fontsize=9)
    axes.set(xticks=[], yticks=[])


def save(figure: Figure, name: str) -> None:
    """As a PNG with a palette, which is a third of the size."""
    FOLDER.mkdir(exist_ok=True)
    figure.savefig(drawn := BytesIO(), dpi=90)
    Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(FOLDER / f"{name}.png")
    print(f"Wrote {FOLDER / name}.png")
