"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from explorer.diagnostics import ExplorerError


@contextmanager
def saving(path: str | os.PathLike[str], what: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well. A bad path fails at once."""
    try:
        target = Path(path).expanduser().resolve()
        if target.exists() and not target.is_file():
            raise OSError("It is not a file")
        draft = target.with_name(f".{secrets.token_hex(6)}.part")
        file = draft.open("xb")
        try:
            with file:
                yield file
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ExplorerError(f"Cannot save {what} as {os.fspath(path)!r}. {reason}.") from None


def save_page(path: Path, text: str) -> None:
    with saving(path, "the page") as file:
        file.write(text.encode())


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """As `np.savez`, which would take an array named `file` for its own argument."""
    name = str(path).removesuffix(".npz") + ".npz"
    with saving(name, "the results") as file, zipfile.ZipFile(file, "w") as archive:
        for label, array in arrays.items():
            with archive.open(f"{label}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
