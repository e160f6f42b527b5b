"""Tables as CSV, TSV or JSON, whichever way a spreadsheet or a toolkit has saved them."""

import csv
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from speakerid.evaluation.corpora.text import (
    HEADER_WITHIN,
    MAX_BYTES,
    Place,
    read_lines,
    read_records,
)


class CsvTable(NamedTuple):
    """The header's cells and line, the separator, and the rows below, whose cells are stripped."""

    header: list[str]
    place: Place
    separator: str
    rows: Iterator[tuple[Place, list[str]]]


def split_line(line: str, separators: str) -> Iterator[tuple[str, list[str]]]:
    """A line's stripped cells, by each of the separators that it holds.

    ``csv.Sniffer`` cannot choose among them: titles and decimal commas mislead it.
    """
    for separator in filter(line.__contains__, separators):
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            yield separator, [cell.strip() for cell in cells]


def read_csv(path: Path, is_header: Callable[[list[str]], bool]) -> CsvTable | None:
    """The table below the first line that passes for its header, if one near the top does.

    Empty rows, comments and repeats of the header are skipped.
    """
    for number, line in enumerate(islice(read_lines(path), HEADER_WITHIN), 1):
        for separator, cells in split_line(line, ",\t;|"):
            if is_header(cells):
                place = Place(path, number)
                return CsvTable(cells, place, separator, _rows(place, separator, cells))
    return None


def is_json(path: Path) -> bool:
    """Whether a text file is named or begins like JSON."""
    named = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return named or next((text for _, text in read_records(path)), "").startswith('{"')


def read_json(path: Path) -> Iterator[tuple[Place, dict[str, Any]]]:
    """The objects of a file that has one a line, a list of them, or one under each key."""
    for place, value in _json_values(path):
        if isinstance(value, dict) and all(isinstance(item, dict) for item in value.values()):
            value = list(value.values())
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise place.error("it holds a bare value: write an object for each clip.")
            yield place, record


def _json_values(path: Path) -> Iterator[tuple[Place, Any]]:
    """A value for each line, or one for the whole file if the first line is not complete."""
    for count, (place, line) in enumerate(read_records(path, longest=MAX_BYTES)):
        whole = not count and (line.startswith("[") or not line.endswith("}"))
        text = "".join(read_lines(path, longest=MAX_BYTES)) if whole else line
        try:
            yield place, json.loads(text)
        except (ValueError, RecursionError) as error:
            raise Place(path, getattr(error, "lineno", 1) if whole else place.line).error(
                'it is not JSON: write an object a line, such as {"path": "a.wav", "label": "a"}.'
            ) from error
        if whole:
            return


def _rows(top: Place, separator: str, header: list[str]) -> Iterator[tuple[Place, list[str]]]:
    # Common Voice leaves the quotation marks in its sentences unescaped.
    bare = separator == "\t" and {"client_id", "sentence"} <= set(header)
    reader = csv.reader(
        islice(read_lines(top.path), top.line, None),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    place = Place(top.path, top.line + 1)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if bare:
                cells = [cell.strip('"') for cell in cells]
            comment = any(cells) and cells[0].startswith("#") and not any(cells[1:])
            if any(cells[len(header) :]):
                raise place.error(
                    "it has more cells than the header: put quotation marks around any value "
                    f"that holds {separator!r}."
                )
            if any(cells) and cells != header and not comment:
                yield place, cells
            place = Place(top.path, top.line + reader.line_num + 1)
    except csv.Error as error:
        raise place.error("a quotation mark is out of place: close it, or double it.") from error
