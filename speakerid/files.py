"""The one way to write a file, private and whole or not at all, and to tell that one changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from speakerid.errors import InputError


def stamp(path: Path | str) -> tuple[int, ...] | None:
    """Numbers that differ once a file has changed; None if there is no file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def create_private(path: Path) -> BinaryIO:
    """Open a new file that only its owner can read. An existing one is a ``FileExistsError``."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a private draft, which replaces ``path`` only if the block succeeds."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file: choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # One fixed name, so that the next write clears away the voices that a killed one left behind.
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with create_private(draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
