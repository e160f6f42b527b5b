"""Trial lists: VoxCeleb's `1 first second`, Kaldi's `first second target`, or bare pairs."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from speakerid.audio import Clip, find_audio, is_audio_name
from speakerid.errors import InputError
from speakerid.evaluation.corpora.kaldi import (
    has_speakers,
    is_kaldi,
    read_speakers,
    read_utterances,
)
from speakerid.evaluation.corpora.tables import split_line
from speakerid.evaluation.corpora.text import HEADER_WITHIN, locate, read_records

_SEPARATORS = "\t;, "
_LABELS = {
    **dict.fromkeys(["1", "1.0", "true", "target", "tgt"], True),
    **dict.fromkeys(["0", "0.0", "false", "nontarget", "non-target", "imp"], False),
}
_HEADING = re.compile(
    r"label|target(type)?|same|key"
    r"|(enroll?(ment)?|model|test|segment|first|second)_?(id|file|path)?"
    r"|(file|path|wav|audio|utt)_?[12ab]"
)


class Trial(NamedTuple):
    """Two names as listed, and whether they are one speaker, if the list says."""

    first: str
    second: str
    same: bool | None


class _Header(NamedTuple):
    """The records up to the first trial, and how to read a table that has other columns too."""

    length: int = 0
    test_first: bool = False
    separator: str = ""
    columns: tuple[int, ...] = ()

    def trial(self, text: str) -> Trial | None:
        if not self.columns:
            return _trial(text)
        cells = dict(split_line(text, self.separator)).get(self.separator, [])
        return _from_cells([cells[at] for at in self.columns if at < len(cells) and cells[at]])


def read_trials(path: Path) -> list[Trial]:
    records = (record for record in read_records(path) if record[1].strip(",; \t"))
    top = list(islice(records, HEADER_WITHIN))
    header = _read_header([text for _, text in top])
    trials: list[Trial] = []
    names: dict[str, str] = {}
    for place, text in chain(top[header.length :], records):
        if (trial := header.trial(text)) is None:
            raise place.error(
                "it is not a trial: write '1 a.wav b.wav' or 'a b nontarget', with quotation marks "
                "around a path that holds a space, and with further columns only under a header "
                "that names 'label', 'enrol' and 'test'."
            )
        first, second, same = trial
        if header.test_first:
            first, second = second, first
        if trials and (same is None) != (trials[0].same is None):
            raise place.error("some trials have a label and some have none: label all or none.")
        # A name recurs in many trials, and is kept once.
        first, second = names.setdefault(first, first), names.setdefault(second, second)
        trials.append(Trial(first, second, same))
    if not trials:
        raise InputError(f"{path} lists no trials: write one a line, as in '1 a.wav b.wav'.")
    return trials


def audio_finder(folder: Path) -> Callable[[str], tuple[Clip, ...]]:
    """A function from a listed name to its clips: a Kaldi utterance or speaker, or a file."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: give the one that holds the trials' audio.")
    kaldi = _kaldi_names(folder) if is_kaldi(folder) else {}
    index = cache(lambda: _by_ending(folder))

    def find(name: str) -> tuple[Clip, ...]:
        if name in kaldi:
            return kaldi[name]
        path = locate(name, [folder, Path()])
        if not os.path.isfile(path):  # noqa: PTH113
            files = index().get(_without_extension(name.replace("\\", "/")), [path])
            if len(files) > 1:
                raise InputError(f"'{name}' may be {files[0]} or {files[1]}: list its whole path.")
            path = files[0]
        return (Clip(path),)

    return find


def _read_header(lines: list[str]) -> _Header:
    for at, text in enumerate(lines):
        words = re.split(r'[,;\s"]+', text.lower())
        trial = _trial(text)
        if any(map(is_audio_name, words)) or (trial and trial.same is not None):
            break
        if len(headings := list(filter(_HEADING.fullmatch, words))) > 1:
            test_first = bool(re.search("(test|segment).*(enrol|model)", " ".join(headings)))
            for separator, cells in split_line(text.lower(), _SEPARATORS):
                columns = tuple(n for n, cell in enumerate(cells) if _HEADING.fullmatch(cell))
                if len(columns) == 3 < len(cells):
                    return _Header(at + 1, test_first, separator, columns)
            return _Header(at + 1, test_first)
    return _Header()


def _trial(text: str) -> Trial | None:
    for _, cells in split_line(text, _SEPARATORS):
        if trial := _from_cells(list(filter(None, cells))):
            return trial
    return _from_cells(text.split())


def _from_cells(cells: list[str]) -> Trial | None:
    match cells:
        case [first, second, label] if label.lower() in _LABELS and not label[0].isdigit():
            return Trial(first, second, _LABELS[label.lower()])
        case [label, first, second] if label.lower() in _LABELS:
            return Trial(first, second, _LABELS[label.lower()])
        case [first, second, label] if label in _LABELS:
            return Trial(first, second, _LABELS[label])
        case [first, second] if not _LABELS.keys() & {first.split()[0], second.split()[-1]}:
            return Trial(first, second, None)
    return None


def _kaldi_names(folder: Path) -> dict[str, tuple[Clip, ...]]:
    utterances = read_utterances(folder)
    speakers = defaultdict(list)
    if has_speakers(folder):
        for entry in read_speakers(folder, utterances):
            speakers[entry.speaker].append(entry.clip)
    return {name: tuple(clips) for name, clips in speakers.items()} | {
        name: (clip,) for name, clip in utterances.items()
    }


def _by_ending(folder: Path) -> dict[str, list[str]]:
    """Files by their last few path parts, as lists leave out `wav/` or give another extension."""
    files = defaultdict(list)
    for path in find_audio(folder, quiet=True):
        parts = Path(path).relative_to(folder).with_suffix("").parts
        for first in range(len(parts)):
            files["/".join(parts[first:])].append(path)
    return files


def _without_extension(name: str) -> str:
    return name.rpartition(".")[0] if is_audio_name(name) else name
