"""Readings with patterns: under other names, flat, in another file, in pairs, or from a named basis."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.linalg import hadamard

from maskraster.app.pipeline import read_dataset
from maskraster.config.errors import UserError

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.random((4, 8))
PATTERNS = RANDOM.integers(0, 2, (40, 4, 8))
FLAT, READINGS = PATTERNS.reshape(40, -1), (PATTERNS * IMAGE).sum(axis=(1, 2))
OTHERS = IMAGE.sum() - READINGS


def by_sign_changes(size):
    return hadamard(size)[np.argsort(np.count_nonzero(np.diff(hadamard(size)), axis=1))]


def save(path, **arrays):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update({f"run/{name}": array for name, array in arrays.items()})
    else:
        savemat(path, arrays) if path.suffix == ".mat" else np.savez(path, **arrays)
    return path


def assert_right(dataset, count):
    measurements = dataset.measurements
    assert len(measurements) == count
    assert measurements.sensing.forward(IMAGE) == pytest.approx(measurements.values.real)


@pytest.mark.parametrize(
    ("name", "arrays", "options", "count"),
    [
        ("a.npz", {"Phi": PATTERNS, "y": READINGS, "x": IMAGE.ravel(), "n": np.arange(40)}, {}, 40),
        ("a.h5", {"H": FLAT, "pd": READINGS, "shape": [4, 8]}, {}, 40),
        ("a.npz", {"masks": FLAT.T, "signal": READINGS}, {"shape": "4x8"}, 40),
        ("a.mat", {"A": PATTERNS.swapaxes(1, 2).reshape(40, -1), "b": READINGS}, {"shape": (4, 8)}, 40),
        ("a.npz", {"patterns": PATTERNS, "readings": [OTHERS, READINGS, READINGS**2]}, {"channel": 2}, 40),
        ("a.npz", {"patterns": PATTERNS, "pos": READINGS, "neg": OTHERS}, {}, 80),
        ("a.npz", {"patterns": 2 * PATTERNS - 1, "readings": np.r_[READINGS, OTHERS]}, {}, 80),
        ("a.mat", {"patterns": PATTERNS, "readings": np.c_[READINGS, OTHERS].ravel()}, {}, 80),
    ],
    ids=range(8),
)
def test_arrays_are_told_apart_by_name_shape_and_pairing(tmp_path, name, arrays, options, count):
    assert_right(read_dataset(save(tmp_path / name, **arrays), **options), count)


def test_patterns_may_lie_in_a_file_of_their_own(tmp_path):
    np.save(tmp_path / "patterns.npy", FLAT)
    np.save(tmp_path / "a.npy", READINGS)
    np.savetxt(tmp_path / "a.csv", np.c_[np.arange(40), READINGS, OTHERS], delimiter=",", header="n,X (V),Y (V)")
    for name in ("a.npy", "a.csv"):
        assert_right(read_dataset(tmp_path / name, patterns=tmp_path / "patterns.npy", shape="4x8"), 40)


BASES = {"hadamard": hadamard(32), "walsh": by_sign_changes(32), "walsh-2d": np.kron(*map(by_sign_changes, (4, 8)))}


@pytest.mark.parametrize("basis", BASES)
def test_a_named_basis_takes_the_place_of_patterns_however_they_were_shown(tmp_path, basis):
    on, off = ((1 + sign * BASES[basis]) / 2 @ IMAGE.ravel() for sign in (1, -1))
    for readings in (on - off, on, on[:20], np.c_[on, off].ravel(), np.r_[on, off]):
        np.savetxt(tmp_path / "a.txt", readings)
        assert_right(read_dataset(tmp_path / "a.txt", patterns=basis, shape="4x8"), len(readings))
    np.savetxt(tmp_path / "a.txt", np.c_[on, off][:16].ravel())
    with pytest.raises(UserError, match=r"may be complementary pairs.* --coding"):
        read_dataset(tmp_path / "a.txt", patterns=basis, shape="4x8")
    assert_right(read_dataset(tmp_path / "a.txt", patterns=basis, shape="4x8", coding="pairs"), 32)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"A": FLAT, "y": READINGS}, {}, "32 pixels.* Give --shape 4x8, 8x4"),
        ({"A": FLAT, "y": READINGS}, {"shape": "5x5"}, "which is not 5 x 5"),
        ({"A": PATTERNS, "B": PATTERNS, "y": READINGS}, {}, "Give --patterns A or B"),
        ({"A": PATTERNS, "red": READINGS, "blue": READINGS**2}, {}, "Give --channel red or blue"),
        ({"A": PATTERNS, "y": RANDOM.random(80)}, {}, "Give --coding pairs .* or halves"),
        ({"y": READINGS}, {"patterns": "walsh"}, "Give --shape 8x8"),
        ({"y": READINGS}, {"patterns": "walsh", "shape": "7x7"}, "sides of 2, 4, 8"),
        ({"y": np.ones(16384)}, {"patterns": "walsh", "shape": "128x128"}, "past the limit"),
        ({"y": READINGS}, {"patterns": "haar"}, "no basis, array or file"),
        ({"y": READINGS}, {"shape": "wide"}, "such as 32x64"),
    ],
    ids=range(10),
)
def test_an_open_choice_is_named_with_its_option(tmp_path, arrays, options, message):
    with pytest.raises(UserError, match=message):
        read_dataset(save(tmp_path / "a.npz", **arrays), **options)
