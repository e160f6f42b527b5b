"""RTTM files: who speaks when, in the audio that lies beside them."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from speakerid.audio import Clip, find_audio, is_audio_name
from speakerid.errors import InputError
from speakerid.evaluation.corpora.entry import Entry
from speakerid.evaluation.corpora.text import Place, read_records
from speakerid.evaluation.metrics.spans import Span, sweep

SHORTEST_STRETCH = 0.5
"""Seconds. Shorter stretches are scraps between overlaps, too little to tell a voice by."""

_NUMBERED = re.compile(r"(spk|spkr|speaker|s)?[-_]?\d{1,2}|(speaker_?)?[a-z]", re.IGNORECASE)
_AUDIO_FOLDERS = ("audio", "wav", "flac")
"""Where a corpus that keeps its labels in a folder of their own has the audio, beside that."""

_OTHER_RECORDS = (
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "CB", "A/P", "SU"),
)


@dataclass(frozen=True)
class Meeting:
    """One recording, with turns that may overlap."""

    path: str
    turns: Sequence[Span]

    def alone(self) -> Iterator[Entry]:
        """The stretches in which exactly one person speaks."""
        stretches: list[Span] = []
        for start, end, (speakers,) in sweep(self.turns):
            if len(set(speakers)) != 1:
                continue
            speaker = speakers[0]
            if stretches and stretches[-1][1:] == (start, speaker):
                start = stretches.pop().start
            stretches.append(Span(start, end, speaker))
        for start, end, speaker in stretches:
            if end - start >= SHORTEST_STRETCH:
                yield Entry(Clip(self.path, start, end), speaker, self.path)


def read_stretches(meetings: Sequence[Meeting]) -> Iterator[Entry]:
    """Every stretch of one speaker. A label is one person, in whichever recording it occurs."""
    recordings = Counter(name for one in meetings for name in {turn.speaker for turn in one.turns})
    if shared := sorted(
        name for name, n in recordings.items() if n > 1 and _NUMBERED.fullmatch(name)
    ):
        logging.getLogger(__name__).warning(
            "'%s' is taken for one person in %d recordings. If each recording numbers its own "
            "speakers, as diarisation does, give every person one name of their own first.",
            *(shared[0], recordings[shared[0]]),
        )
    return (entry for meeting in meetings for entry in meeting.alone())


def _find_rttm(path: Path) -> list[Path]:
    """The file itself, or those that label a folder's audio."""
    if not path.is_dir():
        return [path] if _is_rttm(path) else []
    inside = list(path.glob("*"))
    # Above speakers' folders, an RTTM file is more likely a saved timeline than their labels.
    beside_audio = any(is_audio_name(file.name) for file in inside)
    labels = beside_audio or not any(file.is_dir() for file in inside)
    files = [*path.glob("rttm*/*"), *(inside if labels else [])]
    return sorted(filter(_is_rttm, files))


def read_rttm(path: Path) -> list[Meeting]:
    """The recordings of an RTTM file, or of all those in a folder. None for another format."""
    folder = path if path.is_dir() else path.parent
    places = [(folder, False), (folder, True)]
    places += [(folder.resolve().parent / name, True) for name in _AUDIO_FOLDERS]
    audio = cache(_audio_by_name)
    turns: defaultdict[str, list[Span]] = defaultdict(list)
    files = _find_rttm(path)
    for file in files:
        recordings = _recordings(file)
        for name, spans in recordings.items():
            # Tools often write a placeholder for the name where a file labels one recording.
            names = [name, file.stem] if len(recordings) == 1 else [name]
            searches = (audio(*place).get(n) for place in places for n in names)
            turns[_only(next(filter(None, searches), []), file, name)] += spans
    if files and not turns:
        raise InputError(f"{files[0]} has no SPEAKER lines: label at least one turn.")
    return [Meeting(recording, sorted(set(spans))) for recording, spans in turns.items()]


def _is_rttm(path: Path) -> bool:
    return path.suffix.lower() == ".rttm" and not path.name.startswith(".")


def _recordings(path: Path) -> dict[str, list[Span]]:
    recordings: defaultdict[str, list[Span]] = defaultdict(list)
    for place, text in read_records(path):
        fields = text.split()
        if fields[0].upper() not in _OTHER_RECORDS:
            span = _turn(place, fields)
            recordings[fields[1]].append(span)
    return recordings


def _turn(place: Place, fields: list[str]) -> Span:
    # A name with a space would shift a word into the confidence field.
    shifted = len(fields) > 8 and fields[8].isalpha() and fields[8].upper() != "NA"
    if fields[0].upper() != "SPEAKER" or not 8 <= len(fields) <= 10 or shifted:
        raise place.error(
            "it is not an RTTM turn: write 'SPEAKER recording 1 start duration <NA> <NA> name "
            "<NA> <NA>', with spaces between the fields and none inside them."
        )
    if fields[7].upper() == "<NA>":
        raise place.error("it names no speaker: put the name in the eighth field.")
    start, duration = place.seconds(fields[3]), place.seconds(fields[4])
    return Span(round(start, 6), round(start + duration, 6), place.name(fields[7]))


def _audio_by_name(folder: Path, deep: bool) -> dict[str, list[str]]:
    files = map(Path, find_audio(str(folder))) if deep else sorted(folder.glob("*"))
    found: defaultdict[str, list[str]] = defaultdict(list)
    for file in files:
        if is_audio_name(file.name):
            for name in {file.name, file.stem, file.name.partition(".")[0]}:
                found[name].append(str(file))
    return found


def _only(files: list[str], rttm: Path, name: str) -> str:
    exact = [file for file in files if Path(file).stem == name] or files
    if not exact:
        raise InputError(f"{rttm} labels '{name}', which has no audio: put {name}.wav beside it.")
    if len({Path(file).with_suffix("") for file in exact}) > 1:
        raise InputError(
            f"{rttm} labels '{name}', which may be {exact[0]} or {exact[-1]}: keep one of them."
        )
    return exact[0]
