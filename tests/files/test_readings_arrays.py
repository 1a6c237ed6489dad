import zipfile

import h5py
import numpy as np
import pytest
from files.made_up import PLATE
from scipy.io import savemat

from maskraster.app.datasets.loading import load_dataset
from maskraster.config.errors import UserError

PATTERNS = np.random.default_rng(0).integers(0, 2, (4, 4, 5)).astype(bool)
READINGS = np.array([1.5, -2.0, 3.0, 4e-9])


def save_mat_73(path, arrays):
    """As MATLAB lays it out: a text header before the HDF5 file, axes reversed, and the class in an attribute."""
    with h5py.File(path, "w", userblock_size=512) as root:
        for name, array in arrays.items():
            logical = array.dtype == bool
            stored = array.astype(np.uint8 if logical else np.result_type(array, float))
            pairs = [("real", float), ("imag", float)]
            root[name] = np.atleast_2d(stored.view(pairs) if np.iscomplexobj(array) else stored).T
            root[name].attrs["MATLAB_class"] = np.bytes_("logical" if logical else "double")
    with path.open("rb+") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


KINDS = {
    "npz": ("run.npz", lambda path, arrays: np.savez_compressed(path, **arrays)),
    "v5": ("run.mat", lambda path, arrays: savemat(path, arrays, do_compression=True)),
    "v7.3": ("run.mat", save_mat_73),
}


@pytest.fixture(params=KINDS)
def saved(request, tmp_path):
    name, save = KINDS[request.param]

    def saved(**arrays):
        save(tmp_path / name, arrays)
        return tmp_path / name

    return saved


@pytest.mark.parametrize("readings_axis", [0, 2])
def test_patterns_may_have_the_readings_along_either_end(saved, readings_axis):
    patterns = PATTERNS[:, :3]
    path = saved(Patterns=np.moveaxis(patterns, 0, readings_axis), readings=READINGS[:, None], other=np.ones((2, 2)))
    found = load_dataset(path).measurements
    assert found.sensing.shape == (3, 5)
    assert np.array_equal(found.sensing.matrix(), patterns.reshape(4, -1))
    assert np.array_equal(found.values, READINGS)


def test_where_both_ends_fit_each_kind_keeps_its_habit(saved):
    stored = PATTERNS[:, :3, :4]
    path = saved(patterns=stored, readings=READINGS)
    first = stored[:, :, 0] if path.suffix == ".mat" else stored[0]
    assert np.array_equal(load_dataset(path).measurements.sensing.matrix()[0], first.ravel())


def test_positions_load_from_vectors(saved):
    path = saved(row=np.array([[0], [1], [2], [10]]), col=np.array([5, 6, 7, 12]), value=READINGS, time_s=np.arange(4))
    found = load_dataset(path, PLATE).measurements
    assert found.sensing.positions.tolist() == [[0, 5], [1, 6], [2, 7], [10, 12]]
    assert found.times_s.tolist() == [0, 1, 2, 3]
    assert np.array_equal(found.values, READINGS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"A": PATTERNS}, "A is 4 x 4 x 5, but there are no readings"),
        ({"patterns": PATTERNS, "readings": READINGS[:3]}, "patterns is 4 x 4 x 5, but there are 3 readings"),
        ({"patterns": PATTERNS.reshape(4, -1), "readings": READINGS}, "patterns is 4 x 20.* --shape 4x5, 5x4"),
        (
            {"patterns": PATTERNS, "readings": np.ones((4, 2))},
            "could be the readings. Give --channel readings.1 or readings.2",
        ),
        ({"patterns": PATTERNS, "readings": READINGS * [1, np.nan, 1, 1]}, "Reading 2: readings is empty or NaN"),
        ({"patterns": np.zeros((4, 200, 200), bool), "readings": READINGS}, "200 x 200 pixels is past the limit"),
        ({"row": np.arange(3), "col": np.arange(4), "value": READINGS}, "row has 3 numbers but value has 4"),
        ({"row": np.arange(4) * 4, "col": np.arange(4), "value": READINGS}, "Reading 4: row 12, col 3 is outside"),
    ],
    ids=range(8),
)
def test_unusable_arrays_are_named(saved, arrays, message):
    with pytest.raises(UserError, match=message):
        load_dataset(saved(**arrays), PLATE)


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.95])
def test_a_truncated_file_gets_a_message(saved, share):
    path = saved(patterns=PATTERNS, readings=READINGS)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
    with pytest.raises(UserError, match=r"damaged|It holds|no readings"):
        load_dataset(path)


@pytest.mark.parametrize("kind", KINDS)
def test_readings_may_be_complex_and_nothing_else(tmp_path, kind):
    (name, save), values = KINDS[kind], READINGS * (1 - 2j)
    save(tmp_path / name, {"patterns": PATTERNS, "readings": values})
    assert np.array_equal(load_dataset(tmp_path / name).measurements.values, values)
    save(tmp_path / name, {"row": np.arange(4), "col": np.arange(4), "value": values})
    assert np.array_equal(load_dataset(tmp_path / name, PLATE).measurements.values, values)
    save(tmp_path / name, {"row": np.arange(4) * 1j, "col": np.arange(4), "value": values})
    with pytest.raises(UserError, match="row is complex"):
        load_dataset(tmp_path / name, PLATE)


def test_objects_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "run.npz", patterns=PATTERNS, readings=READINGS, settings={"gain": 2})
    assert len(load_dataset(tmp_path / "run.npz").measurements) == 4
    np.savez(tmp_path / "run.npz", patterns=PATTERNS.astype(object), readings=READINGS)
    with pytest.raises(UserError, match="patterns is not a plain array of numbers"):
        load_dataset(tmp_path / "run.npz")


def test_the_unpacked_size_is_refused_from_the_header_alone(tmp_path):
    np.savez(tmp_path / "run.npz", readings=np.zeros(20_000))
    with zipfile.ZipFile(tmp_path / "run.npz", "a") as archive, archive.open("patterns.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "|u1", "fortran_order": False, "shape": (20_000, 100, 100)}
        )
    with pytest.raises(UserError, match="200,000,000 numbers, past the limit"):
        load_dataset(tmp_path / "run.npz")


def test_real_readings_load(outside_data):
    assert load_dataset(outside_data / "measured" / "band_random.npz").measurements.sensing.matrix().shape == (
        3999,
        180,
    )
