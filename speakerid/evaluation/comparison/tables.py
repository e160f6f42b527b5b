"""Labelled tables in LIBSVM's text format: `label index:value index:value ...` on each line."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_svmlight_file

from speakerid.errors import InputError
from speakerid.svm.checks import MAX_MAGNITUDE
from speakerid.svm.table import Reals

MAX_CHARACTERS = 256 * 2**20
MAX_VALUES = 50_000_000
"""Rows times columns, zeros included: the SVMs work on dense rows."""

_OPENERS: dict[str, Callable[..., IO[str]]] = {
    ".bz2": bz2.open,
    ".gz": gzip.open,
    ".xz": lzma.open,
}


class LabelledRows(NamedTuple):
    """Rows of numbers, and the class of each."""

    X: Reals
    y: NDArray[Any]

    def take(self, places: NDArray[Any]) -> "LabelledRows":
        return LabelledRows(self.X[places], self.y[places])


def read_tables(*paths: str | Path) -> list[LabelledRows]:
    """Read files into the same columns. A file may be compressed as .bz2, .gz or .xz."""
    tables = [_read(Path(path)) for path in paths]
    rows, end = sum(len(y) for _, y in tables), max(X.shape[1] for X, _ in tables)
    # Indices count from 1, unless a file uses 0.
    first = min(1, *(X.indices.min() for X, _ in tables))
    if rows * (end - int(first)) > MAX_VALUES:
        raise InputError(
            f"{paths[0]} makes {rows:,} rows of {end - first:,} columns, over the limit of "
            f"{MAX_VALUES:,} values: use fewer rows or columns."
        )
    for X, _ in tables:
        X.resize(X.shape[0], end)
    return [LabelledRows(X[:, first:].toarray(), y.astype(np.int64)) for X, y in tables]


def _read(path: Path) -> tuple[Any, Reals]:
    text = _read_text(path)
    try:
        sparse, labels = _parse(text)
    except (ValueError, OverflowError):
        raise InputError(_describe_bad_line(path, text.split(b"\n"))) from None
    if sparse.nnz == 0:
        raise InputError(f"{path} holds no values: write each row as 'label 1:value 2:value'.")
    return sparse, labels


def _read_text(path: Path) -> bytes:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
            text: str = file.read(MAX_CHARACTERS + 1)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text: save the table as UTF-8.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} ({cause}): check the file.") from error
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is over the limit of {MAX_CHARACTERS >> 20} MB: use fewer rows.")
    return text.replace("\N{NO-BREAK SPACE}", " ").encode()


def _parse(text: bytes) -> tuple[Any, Reals]:
    sparse, labels = load_svmlight_file(io.BytesIO(text), zero_based=True)
    if not (np.abs(sparse.data) <= MAX_MAGNITUDE).all():
        raise ValueError("a value is missing or too large")
    if not ((np.abs(labels) < 2**53) & (labels == np.round(labels))).all():
        raise ValueError("a label is not a class")
    return sparse, labels


def _describe_bad_line(path: Path, lines: list[bytes]) -> str:
    """The parser names no line, so halve the file until the first bad one is left."""
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _parse(b"\n".join(lines[low:middle]))
            low = middle
        except (ValueError, OverflowError):
            high = middle
    return (
        f"Line {low + 1} of {path}, which starts {lines[low].decode()[:40]!r}, is not a LIBSVM "
        "row: write a whole-number label, then index:value pairs with rising indices and finite "
        "values, separated by spaces."
    )
