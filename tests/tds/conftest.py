import pytest
from tds.scanning import REGION, rig, scanned

from maskraster.app import pipeline


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MASKRASTER_HOME", str(folder := tmp_path_factory.mktemp("scans")))
        yield folder


@pytest.fixture(scope="session")
def masked(folder):
    """Under a beam that fades to a half at the edges."""
    return pipeline.cube(scanned(folder / "mask.scan", rig(beam_edge=0.5), readings="60%", sample="Car, µ"), "bayes")


@pytest.fixture(scope="session")
def mirror(folder):
    on = rig("scancontrol", "mirror", beam_edge=0.5)
    return pipeline.cube(scanned(folder / "mirror.scan", on, readings="40%"), "bayes")


@pytest.fixture(scope="session")
def raster(folder):
    return pipeline.cube(scanned(folder / "raster.scan", rig("scancontrol", height_um=400), region=REGION), "bayes")
