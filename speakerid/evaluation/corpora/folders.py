"""A folder for each speaker, at whatever depth the evidence shows.

`a/b/x.wav` may be speaker/chapter, as in LibriSpeech, or dialect/speaker, as in TIMIT. A wrong
guess would give plausible figures for the wrong people, so without evidence there is no guess.
"""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from speakerid.audio import Clip, find_audio
from speakerid.errors import InputError
from speakerid.evaluation.corpora.entry import Entry
from speakerid.evaluation.corpora.layouts import (
    COMMON_VOICE,
    NOISE_FOLDER,
    is_part,
    is_session,
    published_label,
)
from speakerid.evaluation.corpora.manifest import is_manifest
from speakerid.names import clean_name, printable

PathParts = Sequence[str]
"""A path below the corpus: its folders, then the file's name."""

Tree = dict[str, set[tuple[str, ...]]]
"""The folders of one level, each with the chains of subfolders that lead from it to audio."""

_LETTER = re.compile(r"[^\W\d_]")


def list_audio(folder: Path) -> dict[str, str]:
    """Each audio file's path, with its part below the folder in forward slashes."""
    files = {path: Path(path).relative_to(folder).as_posix() for path in find_audio(str(folder))}
    if not files:
        raise InputError(f"{folder} holds no audio files: check that it is the corpus you meant.")
    return files


def read_folders(folder: Path, known: Collection[str]) -> Iterator[Entry]:
    files = list_audio(folder)
    files = {path: below for path, below in files.items() if NOISE_FOLDER not in below} or files
    root = folder.resolve().name
    _refuse_common_voice(files, root)
    labels = [published_label(f"{root}/{below}") for below in files.values()]
    if all(labels):
        pairs = zip(files, filter(None, labels), strict=True)
        return (Entry(Clip(path), speaker, group or path) for path, (speaker, group) in pairs)
    nested = [below.split("/") for below in files.values() if "/" in below]
    depth = _depth_of_known(nested, known)
    if depth is None:
        depth = _depth_by_shape(nested)
    if depth is None or _contradicted(nested, depth):
        raise _ambiguous(folder, list(files.values()))
    return _at_depth(files, depth)


def _refuse_common_voice(files: dict[str, str], root: str) -> None:
    for path, below in files.items():
        if COMMON_VOICE.search(f"{root}/{below}"):
            language = Path(path).absolute().parents[1]
            raise InputError(
                "Common Voice names its speakers only in its .tsv files: give one in place of the "
                f"folder, such as {_some_manifest(language) or language / 'test.tsv'}."
            )


def _some_manifest(folder: Path) -> Path | None:
    return next(filter(is_manifest, sorted(folder.glob("*.[ct]sv"))), None)


def _at_depth(files: dict[str, str], depth: int) -> Iterator[Entry]:
    loose = []
    for path, below in files.items():
        rest = below.split("/")[depth:]
        if len(rest) < 2:
            loose.append(below)
            continue
        yield Entry(Clip(path), clean_name(rest[0]), "/".join(rest[:2]) if rest[2:] else path)
    if loose:
        logging.getLogger(__name__).warning(
            "Left out %d of %d files that are in no speaker's folder, such as %s.",
            *(len(loose), len(files), printable(loose[0])),
        )


def _depth_of_known(paths: list[list[str]], known: Collection[str]) -> int | None:
    """The one level at which folders bear the names of known speakers."""
    names = {name.casefold() for name in known}
    parents = defaultdict(set)
    for *folders, _ in paths:
        for depth, name in enumerate(folders):
            # A speaker called "test" says nothing about a folder test/ that holds others.
            if depth == len(folders) - 1 or not is_part(name):
                parents[depth, unicodedata.normalize("NFC", name)].add(tuple(folders[:depth]))
    depths = {
        depth
        for (depth, name), above in parents.items()
        if name.casefold() in names and not (name.isdigit() and len(above) > 1)  # Everyone's 1/.
    }
    return depths.pop() if len(depths) == 1 else None


def _depth_by_shape(paths: Sequence[PathParts], depth: int = 0) -> int | None:
    """The depth of the speakers' folders, by their names and nesting; None if unclear."""
    below: Tree = defaultdict(set)
    for parts in paths:
        if len(parts) > depth + 1:
            below[parts[depth]].add(tuple(parts[depth + 1 : -1]))
    if not below:
        return None
    if all(is_part(name) or is_session(name) for name in below) or _is_wrapper(below):
        return _depth_by_shape(paths, depth + 1)
    if _named_in_files(paths, depth):
        return depth
    flat_corpus = len(below) == 1 and _words_take_turns([parts[-1] for parts in paths])
    return depth if _hold_one_speaker_each(below) and not flat_corpus else None


def _is_wrapper(below: Tree) -> bool:
    """Whether this level is one folder around a corpus, as unpacking an archive leaves."""
    ways, *others = below.values()
    return not others and all(way and is_part(way[0]) for way in ways)


def _hold_one_speaker_each(below: Tree) -> bool:
    plain = {
        name
        for name, ways in below.items()
        if all(is_session(folder) for way in ways for folder in way)
        or (() in ways and len(below) > 1)
    }
    others = below.keys() - plain
    if any(map(is_part, others)):
        return False
    if len(below) > 1 and all(len(below[name]) == 1 for name in others):
        return True  # Every level divides the files in the same way.
    return sum(not is_part(name) for name in plain) > len(others)


def _named_in_files(paths: Sequence[PathParts], depth: int) -> bool:
    """Whether every file's name has this level's folder in it, and not the next level's too."""

    def named(parts: PathParts, level: int) -> bool:
        words = "-{}-".format(re.sub(r"[\W_]+", "-", parts[-1]))
        return (
            level < len(parts) - 1 and "-{}-".format(re.sub(r"[\W_]+", "-", parts[level])) in words
        )

    return all(named(p, depth) for p in paths) and not all(named(p, depth + 1) for p in paths)


def _words_take_turns(file_names: Sequence[str]) -> bool:
    """Whether several words recur at one place of the names, as in `0_ada_1` and `0_ben_1`."""
    counts = Counter(
        field for name in file_names for field in enumerate(re.split(r"[-_ ]", Path(name).stem))
    )
    places = Counter(
        at for (at, word), count in counts.items() if count > 1 and _LETTER.search(word)
    )
    return any(words > 1 for words in places.values())


def _contradicted(paths: Sequence[PathParts], depth: int) -> bool:
    """Whether files that are named as a published corpus names them have other speakers."""
    labels = ((parts, published_label("/".join(parts))) for parts in paths)
    return any(label and [label.speaker] != parts[depth : depth + 1] for parts, label in labels)


def _ambiguous(folder: Path, files: list[str]) -> InputError:
    example = files[len(files) // 2]
    *folders, name = example.split("/")
    choices = [
        f"--pattern '{'*/' * depth}{{speaker}}/{_below(len(folders) - depth - 1)}' for {speaker}"
        for depth, speaker in enumerate(folders)
    ]
    if len(folders) < 2:
        choices.append(f"a pattern for the file's name, such as --pattern '{_name_pattern(name)}'")
    if manifest := _some_manifest(folder):
        choices.append(f"a manifest in place of the folder, such as {manifest}")
    return InputError(
        f"Nothing in {folder} shows which part of {example} is the speaker: "
        f"give {', or '.join(choices)}."
    )


def _below(folders: int) -> str:
    return "{group}/**" if folders else "**"


def _name_pattern(name: str) -> str:
    """A likely pattern for this name: the speaker is its first word that is not a number."""
    pieces = re.split(r"([-_ ])", Path(name).stem)
    at = next((at for at, piece in enumerate(pieces) if _LETTER.search(piece)), 0)
    before = [piece if index % 2 else "{}" for index, piece in enumerate(pieces[:at])]
    return "".join([*before, "{speaker}", *(f"{mark}*" for mark in pieces[at + 1 : at + 2])])
