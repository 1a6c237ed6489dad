"""Named arrays in NumPy, MATLAB and HDF5 files, with their sizes before they are unpacked. Nothing is unpickled."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import IO, TYPE_CHECKING, BinaryIO

import numpy as np

from maskraster.config.errors import UserError
from maskraster.recon.arrays import InputError

if TYPE_CHECKING:
    import h5py

MAX_NUMBERS = 100_000_000
"""In one array: 800 MB once unpacked to floats."""
_MATLAB_COMPLEX = ("real", "imag")
_MATLAB_NUMBERS = {"double", "single", "logical"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}


@dataclass(frozen=True)
class StoredArray:
    name: str
    shape: tuple[int, ...]
    numeric: bool
    unpack: Callable[[], np.ndarray]

    @property
    def own_name(self) -> str:
        """Without the groups that hold it."""
        return self.name.rpartition("/")[2]

    @property
    def size(self) -> str:
        return " x ".join(map(str, self.shape)) or "a single number"

    def read(self, limit: int = MAX_NUMBERS, may_be_complex: bool = False) -> np.ndarray:
        if not self.numeric:
            raise InputError(f"{self.name} is not a plain array of numbers. Save it as one, without cells or objects.")
        if prod(self.shape) > limit:
            raise InputError(f"{self.name} has {prod(self.shape):,} numbers, past the limit of {limit:,}.")
        with damage_explained():
            array = self.unpack()
        if array.dtype.kind not in "biuf" + "c" * may_be_complex:
            raise InputError(f"{self.name} is complex, which only readings may be. Save its real part on its own.")
        return array


def list_npy(file: BinaryIO) -> list[StoredArray]:
    def rewound() -> AbstractContextManager[BinaryIO]:
        file.seek(0)
        return nullcontext(file)

    with damage_explained():
        return [_stored_npy("array", rewound)]


def list_npz(file: BinaryIO) -> list[StoredArray]:
    with damage_explained():
        archive = zipfile.ZipFile(file)
        members = (member for member in archive.namelist() if member.endswith(".npy"))
        return [_stored_npy(member.removesuffix(".npy"), partial(archive.open, member)) for member in members]


def _stored_npy(name: str, opened: Callable[[], AbstractContextManager[IO[bytes]]]) -> StoredArray:
    with opened() as packed:
        version = np.lib.format.read_magic(packed)
        read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(packed)

    def unpack() -> np.ndarray:
        with opened() as packed:
            return np.lib.format.read_array(packed, allow_pickle=False)

    return StoredArray(name, shape, dtype.kind in "biufc", unpack)


def list_hdf5(file: BinaryIO) -> list[StoredArray]:
    """Each array is named by its path. Links to other files are not followed."""
    import h5py

    arrays: list[StoredArray] = []

    def note(name: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Dataset):
            arrays.append(stored_hdf5(name, node))

    with damage_explained():
        h5py.File(file).visititems(note)
    return arrays


def own_members(group: h5py.Group) -> Iterator[str]:
    """Links are not followed, since they may lead to other files."""
    import h5py

    return (name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink))


def stored_hdf5(name: str, node: h5py.Dataset) -> StoredArray:
    is_number = node.dtype.kind in "biufc" or node.dtype.names == _MATLAB_COMPLEX
    numeric = is_number and node.shape is not None and not (node.external or node.is_virtual)
    return StoredArray(name, node.shape or (), numeric, lambda: _numbers_in(node))


def _numbers_in(node: h5py.Dataset) -> np.ndarray:
    array = np.asarray(node)
    return array["real"] + 1j * array["imag"] if array.dtype.names == _MATLAB_COMPLEX else array


def list_mat(file: BinaryIO) -> list[StoredArray]:
    """The arrays have the shapes that MATLAB shows."""
    from scipy.io import matlab

    def stored(name: str, shape: tuple[int, ...], kind: str) -> StoredArray:
        return StoredArray(
            name, shape, kind in _MATLAB_NUMBERS, lambda: matlab.loadmat(file, variable_names=[name])[name]
        )

    with damage_explained(", with save -v7 in MATLAB or Octave"):
        if matlab.matfile_version(file)[0] == 2:
            return _list_mat_73(file)
        return [stored(*variable) for variable in matlab.whosmat(file)]


def _list_mat_73(file: BinaryIO) -> list[StoredArray]:
    """Version 7.3 is HDF5 with every array's axes in reverse."""
    import h5py

    def stored(name: str, node: h5py.HLObject) -> StoredArray:
        def unpack() -> np.ndarray:
            with h5py.File(file) as again:
                return _numbers_in(again[name]).T

        kind = np.asarray(node.attrs.get("MATLAB_class", "")).astype(str).item()
        numeric = isinstance(node, h5py.Dataset) and kind in _MATLAB_NUMBERS and stored_hdf5(name, node).numeric
        empty = "MATLAB_empty" in node.attrs  # it then holds its own shape
        if empty:
            return StoredArray(name, (0, 0), numeric, lambda: np.empty((0, 0)))
        return StoredArray(name, node.shape[::-1] if numeric else (), numeric, unpack)

    with h5py.File(file) as root:
        own = (name for name in root if isinstance(root.get(name, getlink=True), h5py.HardLink))
        return [stored(name, root[name]) for name in own if not name.startswith("#")]


@contextmanager
def damage_explained(hint: str = "") -> Iterator[None]:
    try:
        yield
    except InputError, UserError:
        raise
    except Exception as error:  # each library has several ways to report a damaged file
        raise InputError(
            f"It is damaged, or not of the kind that its name says ({error}). Copy or save it again{hint}."
        ) from None


ARRAY_FILES = {".npy": list_npy, ".npz": list_npz, ".mat": list_mat, ".h5": list_hdf5, ".hdf5": list_hdf5}
