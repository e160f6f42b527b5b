"""Manifests: a row or a JSON object for each clip, whose headings or keys name the columns."""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from speakerid.errors import InputError
from speakerid.evaluation.corpora.entry import Entry
from speakerid.evaluation.corpora.tables import is_json, read_csv, read_json
from speakerid.evaluation.corpora.text import Place, locate

_SECONDS = "(time)?(s|secs?|seconds)?"
COLUMNS = {
    "path": ["(audio|wav)?(file)?path", "(audio|wav)?file(name)?", "audio|wav|clip"],
    "speaker": ["speaker", "(speaker|spk|client)(id)?", "speakername", "label|person", "name"],
    "start": [f"(start|begin|offset){_SECONDS}"],
    "end": [f"(end|stop){_SECONDS}"],
    "duration": [f"duration{_SECONDS}"],
    "channel": ["chan(nel)?(id|index|number|selector)?"],
    "track": ["(audio|sound)?track"],
    "group": ["(recording)?group(id)?", "session(id)?", "chapter(id)?", "recording(id)?"],
    # Our own output has these. There, an empty speaker is a voice that was not recognised.
    "label": ["label"],
    "verdict": ["status|score"],
}
"""The headings of each column, best first, without case, spaces or punctuation."""

_OTHER_UNITS = re.compile(r"(start|begin|offset|end|stop)(time)?(ms|milli|min|sample|frame).*")
_GUARDED_FORMULA = re.compile(r"^'(?=[=+@-])")

Fields = dict[str, str]
"""The text of each column that a row has, under its key in ``COLUMNS``."""


def read_manifest(path: Path) -> Iterator[Entry]:
    """Paths are relative to the manifest, its `clips` folder or the working directory."""
    folders = [path.parent, path.parent / "clips", Path()]
    unnamed = 0
    for place, row in _json_rows(path) if is_json(path) else _csv_rows(path):
        if "verdict" in row and not row.get("speaker"):
            row["speaker"] = row.get("label", "")
            if not row["speaker"]:
                unnamed += 1
                continue
        for role in ("path", "speaker"):
            if not row.get(role):
                raise place.error(f"the {role} is empty: fill it in, or delete the row.")
        file, speaker = (_GUARDED_FORMULA.sub("", row[role]) for role in ("path", "speaker"))
        channel, track = (
            place.channel(row[k]) if row.get(k) else None for k in ("channel", "track")
        )
        clip = place.clip(locate(file, folders), *_times(place, row), channel, track)
        yield Entry(clip, place.name(speaker), row.get("group") or clip.path)
    if unnamed:
        logging.getLogger(__name__).warning("Left out the rows without a speaker (%d).", unnamed)


def is_manifest(path: Path) -> bool:
    """Whether a file has a CSV manifest's header."""
    try:
        return read_csv(path, _is_header) is not None
    except InputError:
        return False


def _csv_rows(path: Path) -> Iterator[tuple[Place, Fields]]:
    if (table := read_csv(path, _is_header)) is None:
        raise InputError(
            f"{path} has no header that names a 'path' and a 'speaker' column: add one, with "
            "commas, semicolons or tabs between the columns."
        )
    columns = _checked_columns(table.place, tuple(table.header))
    times = {"start", "end", "duration"} if table.separator == ";" else set()
    for place, cells in table.rows:
        row = {role: cells[at] for role, at in columns.items() if at < len(cells)}
        yield place, row | {role: row[role].replace(",", ".") for role in times & row.keys()}


def _json_rows(path: Path) -> Iterator[tuple[Place, Fields]]:
    for place, record in read_json(path):
        columns, values = _checked_columns(place, tuple(record)), list(record.values())
        if not {"path", "speaker"} <= columns.keys():
            raise place.error("it lacks a 'path' or a 'speaker': give each clip both.")
        found = {role: values[at] for role, at in columns.items() if values[at] is not None}
        if any(isinstance(value, list | dict) for value in found.values()):
            raise place.error(
                "a value is a list or an object: give each clip one file and speaker."
            )
        if found.get("speaker") == "infer":  # NeMo's mark for audio that is still to be diarized.
            raise place.error("its label is 'infer', which is no speaker: give the RTTM files.")
        if "audio_filepath" in record and "duration" in found:  # NeMo reads only that much.
            found.setdefault("start", 0)
        yield place, {role: str(value).strip() for role, value in found.items()}


def _is_header(cells: list[str]) -> bool:
    return {"path", "speaker"} <= _columns(_headings(tuple(cells))).keys()


@lru_cache(16)
def _headings(cells: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(re.sub(r"[\W_]", "", cell.lower()) for cell in cells)


@lru_cache(16)
def _columns(headings: tuple[str, ...]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for role, spellings in COLUMNS.items():
        for spelling in spellings:
            for at, heading in enumerate(headings):
                if re.fullmatch(spelling, heading):
                    columns.setdefault(role, at)
    return columns


def _checked_columns(place: Place, cells: tuple[str, ...]) -> dict[str, int]:
    columns = _columns(headings := _headings(cells))
    for at in columns.values():
        if headings.count(headings[at]) > 1:
            raise place.error(f"two columns are headed '{headings[at]}': rename one.")
    if other := next(filter(_OTHER_UNITS.fullmatch, headings), None):
        raise place.error(f"column '{other}' is not in seconds: give 'start' and 'end' in seconds.")
    return columns


def _times(place: Place, row: Fields) -> tuple[float | None, float | None]:
    def read(role: str) -> float | None:
        return place.seconds(row[role]) if row.get(role) else None

    start, end = read("start"), read("end")
    if start is not None and end is None and (duration := read("duration")) is not None:
        end = start + duration
    return start, end
