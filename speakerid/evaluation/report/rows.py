"""Rows for spreadsheets and scoring tools."""

import csv
from codecs import StreamWriter, getwriter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, fields
from pathlib import Path

from speakerid.evaluation.outcomes import Outcome
from speakerid.evaluation.result import Evaluation
from speakerid.evaluation.summary import SpeakerFigures
from speakerid.files import replacing
from speakerid.names import spreadsheet_text

CsvRow = Sequence[object]

_COPIED = (
    *("status", "named", "best", "score", "rank", "own_score", "rival_score"),
    *("seconds", "speech_seconds", "fold", "message"),
)
_LABELS = {True: "target", False: "nontarget", None: None}


def rows(result: Evaluation) -> Iterator[CsvRow]:
    """A header, then a row for each trial, clip or recording."""
    if result.trials:
        yield "first", "second", "label", "score"
        for (first, second, same), score, _ in result.trials:
            yield first, second, _LABELS[same], score
    elif result.meetings and not result.outcomes:
        records = [meeting.record() for meeting in result.meetings]
        yield list(records[0])
        yield from (list(record.values()) for record in records)
    else:
        yield "file", "start", "end", "speaker", "role", *_COPIED, "channel", "track"
        yield from map(_clip_row, result.outcomes)


def speaker_rows(result: Evaluation) -> Iterator[CsvRow]:
    yield [field.name for field in fields(SpeakerFigures)]
    yield from map(astuple, result.summary.by_speaker() if result.summary else ())


@contextmanager
def replacing_text(path: Path, encoding: str = "utf-8") -> Iterator[StreamWriter]:
    """``files.replacing`` for text."""
    with replacing(path) as file:
        yield getwriter(encoding)(file, "backslashreplace")


def write_csv(path: Path, table: Iterable[CsvRow]) -> None:
    """Write rows for a spreadsheet. Excel needs the byte-order mark to show accents."""
    with replacing_text(path, "utf-8-sig") as file:
        csv.writer(file).writerows(
            [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row]
            for row in table
        )


def write_scores(result: Evaluation, path: Path) -> None:
    """A line for each trial, in order: Kaldi's `first second score`, or CSV if so named."""
    if path.suffix.lower() == ".csv":
        write_csv(path, rows(result))
        return
    with replacing_text(path) as file:
        csv.writer(file, delimiter=" ", lineterminator="\n").writerows(
            (trial.first, trial.second, "nan" if score is None else f"{score:.6f}")
            for trial, score, _ in result.trials
        )


def _clip_row(outcome: Outcome) -> CsvRow:
    clip, role = outcome.entry.clip, "member" if outcome.member else "stranger"
    copied = (getattr(outcome, name) for name in _COPIED)
    return (
        clip.path,
        clip.start,
        clip.end,
        outcome.entry.speaker,
        role,
        *copied,
        clip.channel,
        clip.track,
    )
