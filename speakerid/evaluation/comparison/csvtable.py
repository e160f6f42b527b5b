"""Labelled tables as CSV: a header, one column of classes, and numbers in all the others."""

import logging
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np

from speakerid.errors import InputError
from speakerid.evaluation.comparison.tables import MAX_VALUES, LabelledRows
from speakerid.evaluation.corpora.tables import read_csv
from speakerid.evaluation.corpora.text import Place
from speakerid.svm.checks import MAX_MAGNITUDE

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

_log = logging.getLogger(__name__)


def read_csv_tables(target: str, *paths: Path) -> list[LabelledRows]:
    """Read files into the columns of the first, which are matched by their headings."""
    tables = [_read(path, target) for path in paths]
    columns = tables[0][0]
    for path, (own, _) in zip(paths, tables, strict=True):
        if odd := set(columns) ^ set(own):
            raise InputError(
                f"Only one of {paths[0]} and {path} has the column '{min(odd)}': "
                "give both the same columns."
            )
    return [LabelledRows(X[:, [*map(own.index, columns)]], y) for own, (X, y) in tables]


def _read(path: Path, target: str) -> tuple[list[str], LabelledRows]:
    """The headings of the numbers, and the rows."""
    target = _plain(target)
    table = read_csv(path, lambda cells: target in map(_plain, cells) and sum(map(bool, cells)) > 1)
    if table is None:
        raise InputError(
            f"{path} has no header with a column '{target}': give --target the heading of the "
            "column that holds the classes."
        )
    headings = [*map(_plain, table.header)]
    ((commonest, count),) = Counter(filter(None, headings)).most_common(1)
    if count > 1:
        raise table.place.error(f"two columns are headed '{commonest}': rename one.")
    if not headings[0]:
        _log.warning("The first column of %s has no heading, so it is left out.", path)
    label = headings.index(target)
    used = [at for at, heading in enumerate(headings) if heading and at != label]
    numbers, labels = _NumberReader(table.separator), []
    rows: list[np.ndarray] = []
    for place, cells in table.rows:
        cells += [""] * (len(headings) - len(cells))
        if not cells[label]:
            raise place.error(f"the class, '{target}', is empty: fill it in, or delete the row.")
        if len(rows) * len(used) > MAX_VALUES:
            raise InputError(f"{path} is over the limit of {MAX_VALUES:,} values: use fewer rows.")
        rows.append(np.array([numbers.read(cells[at], headings[at], place) for at in used]))
        labels.append(" ".join(cells[label].split()))
    if not rows:
        raise InputError(f"{path} has no rows below its header: add some.")
    numbers.check_marks()
    return [headings[at] for at in used], LabelledRows(np.array(rows), np.array(labels))


class _NumberReader:
    """Reads numbers with a decimal point or comma, and refuses a mark that may group thousands."""

    def __init__(self, separator: str) -> None:
        self._doubtful: dict[str, tuple[Place, str]] = {}  # the first such number with each mark
        self._usual, self._decimal = "," if separator == ";" else ".", set[str]()

    def read(self, text: str, heading: str, place: Place) -> float:
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not abs(value) <= MAX_MAGNITUDE:
            raise place.error(
                f"'{heading}' is {text[:40]!r}, which is no usable number: correct it, or delete "
                "the row or the column."
            )
        mark = "," if "," in text else "." if "." in text else ""
        if mark and mark not in self._decimal:
            if _THOUSANDS.fullmatch(text):
                self._doubtful.setdefault(mark, (place, text))
            else:
                self._decimal.add(mark)
        return value

    def check_marks(self) -> None:
        for mark, (place, text) in self._doubtful.items():
            if mark not in (self._decimal or {self._usual}):
                raise place.error(f"'{text}' can be read two ways: write it without grouping.")


def _plain(heading: str) -> str:
    return " ".join(heading.split()).casefold()
