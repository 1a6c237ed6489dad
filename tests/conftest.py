import os

# Before Qt or NumPy load: no screen is needed, and parallel tests do not fight over cores.
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """Settings, locks and the queue stay out of the user's real folders."""
    monkeypatch.setenv("MASKRASTER_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def outside_data():
    """Real data made by others, which the project may not ship."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not beside the checkout")
    return folder
