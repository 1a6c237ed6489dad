"""What the redrawn figures of the papers share."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from maskraster.recon.arrays import Floats

FOLDER = Path(__file__).parents[1] / "docs" / "figures"


def show(axes: Axes, image: Floats, title: str, levels: Sequence[float] = (0, 1)) -> None:
    axes.imshow(image, cmap="gray", vmin=levels[0], vmax=levels[1], interpolation="nearest")
    axes.set_title(title, fontsize=9)
    axes.set(xticks=[], yticks=[])


def save(figure: Figure, name: str) -> None:
    FOLDER.mkdir(exist_ok=True)
    figure.savefig(FOLDER / f"{name}.png", dpi=90, pil_kwargs={"optimize": True})
    print(f"Wrote {FOLDER / name}.png")
