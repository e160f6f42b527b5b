"""RTTM files: who speaks when, in the audio that lies beside them."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from speakerid.audio import Clip, find_audio, is_audio_name, track_info
from speakerid.errors import AudioError, InputError
from speakerid.evaluation.corpora.entry import Entry
from speakerid.evaluation.corpora.text import Place, read_records
from speakerid.evaluation.metrics.spans import STRANGER, Region, Span, sweep

SHORTEST_STRETCH = 0.5
"""Seconds. Shorter stretches are scraps between overlaps, too little to tell a voice by."""

_FOREVER = 1e12
_NUMBERED = re.compile(r"(spk|spkr|speaker|s)?[-_]?\d{1,2}|(speaker_?)?[a-z]", re.IGNORECASE)
_AUDIO_FOLDERS = ("audio", "wav", "flac")
"""Where a corpus that keeps its labels in a folder of their own has the audio, beside that."""

_OTHER_RECORDS = (
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "CB", "A/P", "SU"),
)


@dataclass(frozen=True)
class Meeting:
    """One recording, or one channel of it, with turns that may overlap.

    ``scored`` has the regions that a UEM file says are labelled; None means all of it.
    """

    path: str
    turns: Sequence[Span]
    scored: Sequence[Region] | None = None
    channel: int | None = None

    @property
    def clip(self) -> Clip:
        """All of the audio."""
        return Clip(self.path, channel=self.channel)

    def without(self, regions: Sequence[Region]) -> "Meeting":
        """The same with these regions left unscored."""
        sides = self.scored or [(0, _FOREVER)], regions
        stretches = sweep(*([(start, end, "") for start, end in side] for side in sides))
        return replace(self, scored=[(a, b) for a, b, (kept, cut) in stretches if kept and not cut])

    def alone(self) -> Iterator[Entry]:
        """The labelled stretches in which exactly one person speaks."""
        regions = [(start, end, "") for start, end in self.scored or ()]
        stretches: list[Span] = []
        for start, end, (speakers, inside) in sweep(self.turns, regions):
            if len(set(speakers)) != 1 or not (inside or self.scored is None):
                continue
            speaker = speakers[0]
            if stretches and stretches[-1][1:] == (start, speaker):
                start = stretches.pop().start
            stretches.append(Span(start, end, speaker))
        for start, end, speaker in stretches:
            if end - start >= SHORTEST_STRETCH and speaker != STRANGER:
                yield Entry(Clip(self.path, start, end, self.channel), speaker, self.path)


def read_stretches(meetings: Sequence[Meeting]) -> Iterator[Entry]:
    """Every stretch of one speaker. A label is one person, in whichever recording it occurs."""
    if unnamed := sum(turn.speaker == STRANGER for one in meetings for turn in one.turns):
        logging.getLogger(__name__).warning(
            "Left out the turns labelled 'unknown' (%d), which is nobody's name.", unnamed
        )
    labels = {(one.path, turn.speaker) for one in meetings for turn in one.turns}
    recordings = Counter(name for _, name in labels)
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
        return [path] if _has_ending(path, ".rttm") else []
    inside = list(path.glob("*"))
    # Above speakers' folders, an RTTM file is more likely a saved timeline than their labels.
    beside_audio = any(is_audio_name(file.name) for file in inside)
    labels = beside_audio or not any(file.is_dir() for file in inside)
    files = [*path.glob("rttm*/*"), *(inside if labels else [])]
    return sorted(file for file in files if _has_ending(file, ".rttm"))


def read_rttm(path: Path) -> list[Meeting]:
    """The recordings of an RTTM file, or of all those in a folder; none for another format."""
    folder = path if path.is_dir() else path.parent
    places = [(folder, False), (folder, True)]
    places += [(folder.resolve().parent / name, True) for name in _AUDIO_FOLDERS]
    audio, uem = cache(_audio_by_name), cache(_read_uem)
    turns: defaultdict[str, set[tuple[int, Span]]] = defaultdict(set)
    regions: defaultdict[str, set[tuple[int, Region]]] = defaultdict(set)
    files = _find_rttm(path)
    for file in files:
        recordings = _recordings(file)
        for name, spans in recordings.items():
            # Tools often write a placeholder for the name where a file labels one recording.
            names = [name, file.stem] if len(recordings) == 1 else [name]
            searches = (audio(*place).get(n) for place in places for n in names)
            # Where files share a name, our own timelines give their paths.
            by_path = [name] if is_audio_name(name) and os.path.isfile(name) else []  # noqa: PTH113
            recording = _only(next(filter(None, searches), by_path), file, name)
            turns[recording].update(spans)
            if (listed := uem(file.parent)) is not None:
                regions[recording].update(*(listed.get(n, ()) for n in names))
    if files and not turns:
        raise InputError(f"{files[0]} has no SPEAKER lines: label at least one turn.")
    if unlisted := [recording for recording, its in regions.items() if not its]:
        logging.getLogger(__name__).warning(
            "No UEM line is for %d of the recordings, such as %s, so they count as fully labelled.",
            *(len(unlisted), unlisted[0]),
        )
    if turns and path.is_dir():
        _tell_unlabelled(audio(folder, False), turns)
    return [one for file in turns for one in _by_channel(file, turns[file], regions[file])]


def _by_channel(
    path: str, turns: set[tuple[int, Span]], regions: set[tuple[int, Region]]
) -> Iterator[Meeting]:
    """RTTM counts channels from 1, but most tools write 1, and some 0, for the whole mix."""
    numbers = sorted({number for number, _ in turns})
    channels = 1
    if numbers not in ([0], [1]):
        with suppress(AudioError):  # It is reported with the clips.
            channels = track_info(path).channels
    if channels == 1:
        mixed = sorted({region for _, region in regions})
        yield Meeting(path, sorted({span for _, span in turns}), mixed or None)
        return
    for number in numbers:
        spans = sorted(span for its, span in turns if its == number)
        own = [region for its, region in regions if its == number]
        scored = sorted(own or [region for _, region in regions])
        yield Meeting(path, spans, scored or None, number - min(numbers[0], 1))


def _tell_unlabelled(audio: dict[str, list[str]], labelled: Collection[str]) -> None:
    stems = {Path(file).stem for file in labelled}
    if left := sorted({f for its in audio.values() for f in its if Path(f).stem not in stems}):
        logging.getLogger(__name__).warning(
            "Left out %d recordings that no RTTM file labels, such as %s.", len(left), left[0]
        )


def _has_ending(path: Path, ending: str) -> bool:
    return path.suffix.lower() == ending and not path.name.startswith(".")


def _recordings(path: Path) -> dict[str, list[tuple[int, Span]]]:
    """The turns of each recording, with their channel as it is written."""
    recordings: defaultdict[str, list[tuple[int, Span]]] = defaultdict(list)
    for place, text in read_records(path):
        fields = text.split()
        if fields[0].upper() not in _OTHER_RECORDS:
            span = _turn(place, fields)
            recordings[fields[1]].append((_channel(place, fields[2]), span))
    return recordings


def _read_uem(folder: Path) -> dict[str, list[tuple[int, Region]]] | None:
    """Each recording's labelled regions; None if no UEM file is in or beside the labels' folder."""
    near = [*folder.glob("*"), *folder.glob("uem*/*"), *folder.resolve().parent.glob("uem*/*")]
    if not (files := sorted(file for file in near if _has_ending(file, ".uem"))):
        return None
    regions: defaultdict[str, list[tuple[int, Region]]] = defaultdict(list)
    for file in files:
        for place, text in read_records(file):
            if len(fields := text.split()) != 4:
                raise place.error("it is not a UEM line: write 'recording 1 start end'.")
            start, end = map(place.seconds, fields[2:])
            place.clip(fields[0], start, end)  # Refuses an end before the start.
            regions[fields[0]].append((_channel(place, fields[1]), (start, end)))
    return regions


def _channel(place: Place, text: str) -> int:
    if text.upper() in ("<NA>", "NA"):
        return 1
    return place.channel(text) + text.isalpha()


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
    speaker = STRANGER if fields[7] == "unknown" else place.name(fields[7])
    return Span(round(start, 6), round(start + duration, 6), speaker)


def _audio_by_name(folder: Path, deep: bool) -> dict[str, list[str]]:
    files = map(Path, find_audio(folder, quiet=True)) if deep else sorted(folder.glob("*"))
    found: defaultdict[str, list[str]] = defaultdict(list)
    for file in files:
        if is_audio_name(file.name):
            spaceless = re.sub(r'[\s"]', "_", file.stem)
            for name in {file.name, file.stem, spaceless, file.name.partition(".")[0]}:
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
