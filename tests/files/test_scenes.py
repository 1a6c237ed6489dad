import numpy as np
import pytest
from PIL import Image

from maskraster.simulators.scenes import load_scene

INK = np.zeros((6, 8), np.uint8)
INK[1:3, 2:7] = 1


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_drawing_on_a_transparent_background_shows(tmp_path, mode, level):
    if mode == "P":
        picture = Image.frombytes("P", (8, 6), INK.tobytes())
        picture.putpalette([level] * 6)
        picture.info["transparency"] = 0
    else:
        picture = Image.new(mode, (8, 6), (level,) * len(mode))
        picture.putalpha(Image.fromarray(255 * INK))
    picture.save(tmp_path / "scene.png")
    assert np.array_equal(load_scene(tmp_path / "scene.png"), INK if level else 1 - INK)


def test_an_opaque_picture_keeps_its_levels(tmp_path):
    Image.fromarray(200 * INK).convert("RGBA").save(tmp_path / "scene.png")
    assert np.array_equal(load_scene(tmp_path / "scene.png"), INK)
