"""Rows of numbers as .npy, CSV or LIBSVM text, written as they come."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from speakerid.errors import AudioError, InputError
from speakerid.features.mfcc import COEFFICIENTS
from speakerid.files import replacing
from speakerid.names import printable
from speakerid.units import Floats


@dataclass(frozen=True)
class FeatureRows:
    """Some rows of one file. Frames have a time each, in seconds; embeddings have none."""

    values: Floats
    times: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class RowFormat:
    """A header from the first rows and the total count, and the bytes of a file's rows.

    The header is written again at the end, so its length cannot depend on the count.
    """

    header: Callable[[FeatureRows, int], bytes]
    body: Callable[[FeatureRows, str, int], bytes]
    labelled: bool = False


def _npy_header(first: FeatureRows, count: int) -> bytes:
    header = io.BytesIO()
    layout = {"descr": "<f4", "fortran_order": False, "shape": (count, first.values.shape[1])}
    np.lib.format.write_array_header_1_0(header, layout)  # It leaves room for any count.
    return header.getvalue()


def _npy_body(rows: FeatureRows, file: str, label: int) -> bytes:
    return rows.values.astype("<f4").tobytes()


def _csv_header(first: FeatureRows, count: int) -> bytes:
    lead, letter = (["file"], "v") if first.times is None else (["file", "time"], "c")
    columns = [f"{letter}{column}" for column in range(first.values.shape[1])]
    if first.times is not None and len(columns) > COEFFICIENTS:
        columns = [kind + name for kind in ("", "d", "dd") for name in columns[:COEFFICIENTS]]
    return ",".join(lead + columns).encode() + b"\n"


def _csv_body(rows: FeatureRows, file: str, label: int) -> bytes:
    # "./" keeps a spreadsheet from taking the name for a formula, and it is the same file.
    path = f"./{file}" if file.lstrip().startswith(tuple("=+-@")) else file
    cell = io.StringIO()
    csv.writer(cell, lineterminator="").writerow([printable(path), ""])
    table = rows.values if rows.times is None else np.column_stack([rows.times, rows.values])
    formats = ["%.2f"] * (rows.times is not None) + ["%.7g"] * rows.values.shape[1]
    return _lines(cell.getvalue(), ",".join(formats), table)


def _libsvm_body(rows: FeatureRows, file: str, label: int) -> bytes:
    pairs = " ".join(f"{column + 1}:%.9g" for column in range(rows.values.shape[1]))
    return _lines(f"{label} ", pairs, rows.values)


def _lines(start: str, template: str, table: NDArray[np.floating]) -> bytes:
    return "".join(f"{start}{template % tuple(row)}\n" for row in table.tolist()).encode()


_LIBSVM = RowFormat(lambda first, count: b"", _libsvm_body, labelled=True)
FORMATS = {
    ".npy": RowFormat(_npy_header, _npy_body),
    ".csv": RowFormat(_csv_header, _csv_body),
    ".libsvm": _LIBSVM,
    ".svm": _LIBSVM,
    ".txt": _LIBSVM,
}


def choose_format(path: Path) -> RowFormat:
    """The format that a file's ending asks for."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path} names no format: end it in {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


@dataclass
class _Writer:
    stream: BinaryIO
    form: RowFormat
    first: FeatureRows | None = None
    count: int = 0

    def write(self, file: str, label: int, batches: Iterable[FeatureRows]) -> int:
        """Add all rows of one file and return their number; if its audio fails, add none."""
        position, before = self.stream.tell(), self.count
        try:
            for rows in batches:
                if len(rows.values):
                    self._add(rows, file, label)
        except AudioError:
            self.stream.truncate(self.stream.seek(position))
            self.count = before
            raise
        return self.count - before

    def _add(self, rows: FeatureRows, file: str, label: int) -> None:
        if not self.count:
            self.first = rows
            self.stream.write(self.form.header(rows, 0))
        self.stream.write(self.form.body(rows, file, label))
        self.count += len(rows.values)


@contextmanager
def row_writer(
    path: Path, form: RowFormat
) -> Iterator[Callable[[str, int, Iterable[FeatureRows]], int]]:
    """Yield ``write(file, label, batches)``. ``path`` is replaced only if the block succeeds."""
    with replacing(path) as stream:
        writer = _Writer(stream, form)
        yield writer.write
        if writer.first is not None:
            stream.seek(0)
            stream.write(form.header(writer.first, writer.count))
