"""Kaldi data folders: `wav.scp`, `utt2spk` and, where utterances are cut, `segments`."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from speakerid.audio import Clip
from speakerid.errors import InputError
from speakerid.evaluation.corpora.entry import Entry
from speakerid.evaluation.corpora.text import Place, locate, read_records

FILES = ("wav.scp", "utt2spk", "segments")


def is_kaldi(path: Path) -> bool:
    """Whether this is a Kaldi folder, or one of the files in one."""
    folder = path.parent if path.name.lower() in FILES else path
    return _file(folder, "wav.scp").is_file()


def has_speakers(folder: Path) -> bool:
    return _file(folder, "utt2spk").exists()


def read_kaldi(folder: Path) -> Iterator[Entry]:
    if not has_speakers(folder):
        raise InputError(f"{folder} has wav.scp but no utt2spk: add it, to say who speaks.")
    return read_speakers(folder, read_utterances(folder))


def read_speakers(folder: Path, clips: dict[str, Clip]) -> Iterator[Entry]:
    """The utterances that utt2spk labels."""
    speakers = _table(_file(folder, "utt2spk"), "utterance speaker")
    if unlabelled := [name for name in clips if name not in speakers]:
        logging.getLogger(__name__).warning(
            "Left out %d of %d utterances that utt2spk does not list, such as %s.",
            *(len(unlabelled), len(clips), unlabelled[0]),
        )
    for utterance, (place, speaker) in speakers.items():
        if utterance not in clips:
            raise place.error(f"'{utterance}' has no audio: list it in wav.scp or segments.")
        yield Entry(clips[utterance], place.name(speaker), clips[utterance].path)


def read_utterances(folder: Path) -> dict[str, Clip]:
    """The audio that each utterance's name stands for."""
    recordings = dict(_recordings(folder))
    if not _file(folder, "segments").is_file():
        return {name: Clip(path) for name, path in recordings.items()}
    segments = _table(_file(folder, "segments"), "utterance recording start end")
    return {name: _segment(place, rest, recordings) for name, (place, rest) in segments.items()}


def _file(folder: Path, name: str) -> Path:
    """A file of the folder, in whatever letter case Windows left it."""
    any_case = "".join(f"[{letter}{letter.upper()}]" for letter in name)
    return max(folder.glob(any_case), default=folder / name)


def _recordings(folder: Path) -> Iterator[tuple[str, str]]:
    # A recipe's paths start at its root, which is two levels above data/train.
    folders = [folder, Path(), *folder.resolve().parents[:3]]
    for name, (place, source) in _table(_file(folder, "wav.scp"), "recording path").items():
        if source.endswith("|") or source.startswith("|"):
            raise place.error("it is a piped command, which is never run: name the audio file.")
        yield name, locate(source.strip('"'), folders)


def _segment(place: Place, text: str, recordings: dict[str, str]) -> Clip:
    fields = text.split()
    if len(fields) not in (3, 4):
        raise place.error(
            "its fields are not 'utterance recording start end', and maybe a channel."
        )
    recording, start, end, *channel = fields
    if recording not in recordings:
        raise place.error(f"recording '{recording}' is not in wav.scp: add it there.")
    to_the_end = re.fullmatch(r"-1(\.0*)?", end)
    return place.clip(
        recordings[recording],
        place.seconds(start),
        None if to_the_end else place.seconds(end),
        *map(place.channel, channel),
    )


def _table(path: Path, form: str) -> dict[str, tuple[Place, str]]:
    """Each line's first word, with the rest of that line."""
    table: dict[str, tuple[Place, str]] = {}
    for place, text in read_records(path):
        key, *rest = text.split(maxsplit=1)
        if not rest:
            raise place.error(f"it has one field: write '{form}', with spaces between.")
        first, value = table.setdefault(key, (place, rest[0]))
        if value != rest[0]:
            raise place.error(f"'{key}' is also on line {first.line}: keep one of the two.")
    return table
