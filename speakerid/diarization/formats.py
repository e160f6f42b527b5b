"""Turns as JSON records, RTTM and CSV."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from speakerid.diarization.turns import LabelledTurn
from speakerid.names import printable, spreadsheet_text

UNKNOWN = "unknown"
"""The RTTM label of all strangers in a timeline, which no voice of its own may have."""

_NO_FILE = "audio"
_COLUMNS = ("file", "start", "end", "label", "speaker", "score")
# pyannote reads RTTM with pandas, which takes these words for a missing value.
_MISSING = re.compile(r"-?(nan|1\.#ind|1\.#qnan)|#?n/?a|<na>|null|none", re.IGNORECASE)


def turn_record(turn: LabelledTurn) -> dict[str, object]:
    """The JSON form of a turn. It has a ``channel`` only if one was read alone."""
    record = {key: getattr(turn, key) for key in _COLUMNS}
    record["score"] = round(turn.score * 1e6) // 100 / 1e4  # Down, so a refusal stays below 0.5.
    return record if turn.channel is None else record | {"channel": turn.channel}


def csv_table(turns: Iterable[LabelledTurn]) -> str:
    """The turns' records as CSV."""
    records = list(map(turn_record, turns))
    return csv_text(records, list({key: None for row in [_COLUMNS, *records] for key in row}))


def csv_text(records: Iterable[Mapping[str, object]], columns: Sequence[str]) -> str:
    """CSV with a header, in which an apostrophe keeps a spreadsheet from running any text."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(record.get(column)) for column in columns] for record in records)
    return text.getvalue()


def rttm(turns: Sequence[LabelledTurn]) -> str:
    """The turns as RTTM, in which different labels and different files stay apart."""
    labels = rttm_fields({turn.label for turn in turns}, reserved={UNKNOWN})
    files = recording_ids({turn.file or _NO_FILE for turn in turns})
    return "".join(
        f"{rttm_line(files[t.file or _NO_FILE], t.channel, t.start, t.end, labels[t.label])}\n"
        for t in turns
    )


def rttm_line(recording: str, channel: int | None, start: float, end: float, label: str) -> str:
    """One turn. RTTM counts channels from 1."""
    span = f"{start:.3f} {end - start:.3f}"
    return f"SPEAKER {recording} {(channel or 0) + 1} {span} <NA> <NA> {label} <NA> <NA>"


def rttm_fields(names: Iterable[str], reserved: Iterable[str] = ()) -> dict[str, str]:
    """A different RTTM field for each name: the name itself wherever a reader would accept it."""
    plain = {name: re.sub(r'[\s"]', "_", printable(name)) for name in names}
    taken = set(reserved)
    fields = {}
    for name in sorted(plain, key=lambda name: (plain[name] != name, name)):
        field = plain[name]
        while field in taken or _MISSING.fullmatch(field):
            field += "_"
        taken.add(field)
        fields[name] = field
    return fields


def recording_ids(files: Iterable[str]) -> dict[str, str]:
    """File names without their endings, as references have them; whole paths if those collide."""
    stems = {file: PurePath(file).stem for file in files}
    if len(set(stems.values())) < len(stems):
        return rttm_fields(stems)
    fields = rttm_fields(stems.values())
    return {file: fields[stem] for file, stem in stems.items()}


def _inert(cell: object) -> object:
    return printable(spreadsheet_text(cell)) if isinstance(cell, str) else cell
