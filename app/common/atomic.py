"""Writing a file so that a failure leaves the earlier one whole."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from maskraster.config.errors import UserError

_REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space or choose another drive"),
    # Windows also denies access to a file that another program has open.
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EBUSY),
        "Close the file if another program has it open, or choose a place where you may write",
    ),
    errno.EROFS: "Choose a drive that can be written to",
    errno.ENAMETOOLONG: "Choose a shorter name",
    **dict.fromkeys((errno.EINVAL, errno.EILSEQ), 'Choose a name without special characters such as ? * " < > | :'),
}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give an empty file with the same suffix, which takes the place of `path` once the block has written it.

    Raises
    ------
    UserError
        If it cannot be written. The message gives the system's reason and the remedy for that reason.
    """
    partial = path.parent / f".{uuid4().hex[:12]}.partial{path.suffix}"
    try:
        if not path.parent.is_dir():
            raise UserError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if path.is_dir():
            raise UserError(f"Cannot write {path}: a folder has that name. Choose another name.")
        partial.touch()  # here the system says why it refuses, which a library such as SQLite would not pass on
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Check that the drive is connected, or choose another place")
        raise UserError(f"Cannot write {path}: {error.strerror or error}. {remedy}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()
