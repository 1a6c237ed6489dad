"""Reading and writing a user's file, with one message for whatever stands in the way."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from maskraster.app.common.atomic import replacing
from maskraster.app.common.formatting import listed
from maskraster.config.errors import UserError
from maskraster.recon.arrays import InputError


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes. An `InputError` raised in the block becomes a `UserError` that names the file."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}. Check the file's name and place.") from None
    except InputError as error:
        raise UserError(f"{path}: {error}") from None


def write_file(path: Path, content: bytes) -> None:
    """Content is made in memory first: on a full disk NumPy says nothing, and Matplotlib and HDF5 fail obscurely."""
    with replacing(path) as partial:
        partial.write_bytes(content)


def refuse_to_overwrite(output: Path, *inputs: Path | None) -> None:
    """Keep a command's output from replacing its input."""
    if output.exists() and any(source and source.exists() and output.samefile(source) for source in inputs):
        raise UserError(f"{output} is an input of this command. Choose another name for the output.")


def checked_suffix(path: Path, known: Collection[str], lead: str) -> str:
    """The suffix in lower case. `lead` begins the sentence that lists the known ones."""
    suffix = path.suffix.lower()
    if suffix not in known:
        raise UserError(f"{lead} {listed([*known], 'or')} files, and {path} is not one. Choose such a name.")
    return suffix
