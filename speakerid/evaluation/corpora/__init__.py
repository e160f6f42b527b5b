"""Labelled audio as people keep it: folders, file names, manifests, Kaldi folders and RTTM."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from heapq import nlargest
from pathlib import Path

from speakerid.audio import Clip, decode, is_audio_name, track_info
from speakerid.audio.blocks import limit
from speakerid.errors import AudioError, InputError
from speakerid.evaluation.corpora.entry import Entry
from speakerid.evaluation.corpora.folders import read_folders
from speakerid.evaluation.corpora.kaldi import is_kaldi, read_kaldi
from speakerid.evaluation.corpora.layouts import recording_of
from speakerid.evaluation.corpora.manifest import read_manifest
from speakerid.evaluation.corpora.pattern import read_by_pattern
from speakerid.evaluation.corpora.rttm import read_rttm, read_stretches
from speakerid.units import RATE

__all__ = ["Entry", "check_units", "match_labels", "read_corpus"]

_CHECKED = 8


def read_corpus(
    path: str | os.PathLike[str], *, pattern: str | None = None, known: Collection[str] = ()
) -> list[Entry]:
    """Every labelled clip of a corpus, once, in a stable order.

    `known` holds names that are certainly speakers, such as those enrolled. They tell which
    level of nested folders stands for speakers.
    """
    entries = _distinct(map(_grouped, _read(Path(path), pattern, known)))
    if not entries:
        raise InputError(f"{path} labels no audio: check that it is the corpus you meant.")
    check_units(Path(path), [entry.clip for entry in entries])
    return entries


def match_labels(labels: Iterable[str], speakers: Collection[str]) -> dict[str, str]:
    """The enrolled name of each label that has one.

    Letter case cannot tell two enrolled speakers apart. RTTM has underscores for spaces, and one
    after a name such as "unknown".
    """
    fields = {re.sub(r'[\s"]', "_", name.casefold()): name for name in speakers}
    names = {f"{field}_": name for field, name in fields.items()} | fields
    names |= {name.casefold(): name for name in speakers}
    return {label: names[label.casefold()] for label in labels if label.casefold() in names}


def _read(path: Path, pattern: str | None, known: Collection[str]) -> Iterable[Entry]:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on an overlong name)
        raise InputError(f"{path} does not exist: give a corpus folder, manifest or RTTM file.")
    if pattern is not None:
        return read_by_pattern(path, pattern)
    if meetings := read_rttm(path):
        entries = list(read_stretches(meetings))
        names = match_labels({entry.speaker for entry in entries if "_" in entry.speaker}, known)
        return (replace(one, speaker=names.get(one.speaker, one.speaker)) for one in entries)
    if is_kaldi(path):
        return read_kaldi(path if path.is_dir() else path.parent)
    if path.is_dir():
        return read_folders(path, known)
    if is_audio_name(path.name):
        raise InputError(f"{path} is audio without labels: give a folder, manifest or RTTM file.")
    return read_manifest(path)


def check_units(path: Path, clips: list[Clip]) -> None:
    """Refuse a list that counts time in samples or channels from 1, judged by its largest numbers.

    It is refused whole: its clips with smaller numbers would be read, and hold the wrong people.
    """
    for clip in nlargest(_CHECKED, (c for c in clips if c.channel), key=lambda c: c.channel or 0):
        with suppress(AudioError):  # A bad file is reported in its place.
            if (clip.channel or 0) >= track_info(clip).channels:
                raise InputError(
                    f"{path} names a channel that {clip.path} does not have: count channels from "
                    "0, or in RTTM from 1."
                )
    for clip in nlargest(_CHECKED, filter(_last_time, clips), key=_last_time):
        with suppress(AudioError):
            if (seconds := _ends_within(clip, _last_time(clip) / 2 - 5)) is not None:
                raise InputError(
                    f"{path} has a span up to {_last_time(clip):g} s in {clip.path}, which lasts "
                    f"{seconds:.1f} s: give times in seconds, not in samples or milliseconds."
                )


def _last_time(clip: Clip) -> float:
    return clip.end or clip.start or 0.0


def _ends_within(clip: Clip, seconds: float) -> float | None:
    """The length of a clip's file, if that is less than this. A header may state too little."""
    if (track_info(clip).seconds or 0) >= seconds:
        return None
    blocks = limit(decode(replace(clip, start=None, end=None, channel=None)), seconds + 1)
    return length if (length := sum(map(len, blocks)) / RATE) < seconds else None


def _grouped(entry: Entry) -> Entry:
    """The entry, grouped by the chapter or video in its path if the corpus gave it no group."""
    if entry.group == entry.clip.path and (recording := recording_of(entry.clip.path)):
        return replace(entry, group=recording)
    return entry


def _distinct(entries: Iterable[Entry]) -> list[Entry]:
    seen: dict[Clip, Entry] = {}
    for entry in entries:
        first = seen.setdefault(entry.clip, entry)
        if first.speaker != entry.speaker:
            raise InputError(
                f"{entry.clip.path} is labelled both '{first.speaker}' and '{entry.speaker}': "
                "keep one label, or give each its start and end or its channel."
            )
    return list(seen.values())
