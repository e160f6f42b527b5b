"""The model file: read whole or refused, and replaced atomically under a lock."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from speakerid.errors import ModelError
from speakerid.files import replacing
from speakerid.recognition.layout import VERSION, pack, unpack
from speakerid.recognition.model import Model

_KEY = "speakerid"
_DAMAGE = (SafetensorError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError)


def exists(path: Path) -> bool:
    """Whether something is at this path."""
    try:
        return bool(path.stat())  # From Python 3.14 on, Path.exists hides a lack of rights.
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise ModelError(
            f"Cannot look for the model {path} ({error.strerror}): choose another path."
        ) from error


def read(path: Path) -> Model:
    """The model at this path."""
    if not exists(path):
        raise ModelError(
            f"There is no model at {path}: make one with 'speakerid enroll NAME AUDIO', "
            "or give the place of yours with --model."
        )
    cure = "restore it from a copy, or choose another path"
    if not path.is_file():
        raise ModelError(f"The model {path} is not a file: choose another path.")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if _KEY not in metadata:
                raise ModelError(f"{path} is not a speakerid model: choose another path.")
            header = json.loads(metadata[_KEY])
            if header["version"] > VERSION:
                raise ModelError(
                    f"The model {path} has format version {header['version']}, newer than this "
                    f"release's {VERSION}: upgrade speakerid."
                )
            return unpack(header, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except OSError as error:
        raise ModelError(f"Cannot read the model {path} ({error}): check its rights.") from error
    except _DAMAGE as error:
        raise ModelError(
            f"The model {path} is damaged or is no model ({error}): {cure}."
        ) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until nobody else is changing this model, and keep them out."""
    from filelock import FileLock

    path = path.resolve()
    if exists(path) and not path.is_file():
        read(path)  # Refuses it before a lock is left beside it.
    lock = FileLock(path.with_name(f".{path.name}.lock"), is_singleton=True)
    if lock.is_locked:  # By this very thread, which would wait for itself.
        raise ModelError(f"{path} is being edited: leave the 'editing' block, which saves it.")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write(path: Path, model: Model) -> None:
    """Replace the file with one that only its owner can read. The caller holds the lock."""
    header, tensors = pack(model)
    with _writing(path), replacing(path) as file:
        file.write(save(tensors, {_KEY: json.dumps(header)}))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(
            f"Cannot write the model {path} ({error.strerror or error}), so it stays as it was: "
            "free some space or choose another path."
        ) from error
