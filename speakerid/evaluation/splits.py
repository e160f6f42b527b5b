"""Folds of a corpus that keep every recording or chapter on one side."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from speakerid.audio import Clip, decode
from speakerid.errors import AudioError
from speakerid.evaluation.corpora import Entry
from speakerid.parallel import attempt
from speakerid.units import RATE

MAX_FOLDS = 100
SHORTEST_BLOCK = 3.0
"""Seconds. A speaker's only clip is cut into blocks no shorter than this, or else in half."""


@dataclass(frozen=True)
class FoldPlan:
    """Each entry with the fold that tests it. ``flattered`` speakers have only one group."""

    entries: list[Entry]
    folds: list[int]
    flattered: list[str]


def split_corpus(entries: Sequence[Entry], count: int, seed: int = 0) -> FoldPlan:
    """Spread each speaker's groups over ``count`` folds as evenly as they allow."""
    own: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        own[entry.speaker].append(entry)
    flattered = [name for name, its in own.items() if len({entry.group for entry in its}) == 1]
    lone = set(flattered)
    whole = [entry for entry in entries if entry.speaker not in lone]
    fold_of = _place_groups(whole, count, random.Random(seed))
    placed = [(entry, fold_of[entry.group]) for entry in whole]
    for turn, name in enumerate(flattered):
        pieces = own[name] if len(own[name]) > 1 else _time_blocks(own[name][0], count)
        placed += [
            (piece, (turn + at * count // len(pieces)) % count) for at, piece in enumerate(pieces)
        ]
    return FoldPlan([entry for entry, _ in placed], [fold for _, fold in placed], flattered)


def _place_groups(entries: Sequence[Entry], count: int, rng: random.Random) -> dict[str, int]:
    """The fold of each group: largest first, each goes where its speakers have fewest clips.

    scikit-learn's StratifiedGroupKFold balances clips, and may leave a speaker nothing to enrol.
    """
    speakers_in: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry in entries:
        speakers_in[entry.group][entry.speaker] += 1
    groups = list(speakers_in)
    rng.shuffle(groups)
    held: list[Counter[str]] = [Counter() for _ in range(count)]
    sizes = [0] * count
    fold_of = {}
    for group in sorted(
        groups, key=lambda group: (-len(speakers_in[group]), -speakers_in[group].total())
    ):
        crowding = [sum(fold[speaker] for speaker in speakers_in[group]) for fold in held]
        *_, fold = min(zip(crowding, sizes, range(count), strict=True))
        held[fold].update(speakers_in[group])
        sizes[fold] += speakers_in[group].total()
        fold_of[group] = fold
    return fold_of


def _time_blocks(entry: Entry, count: int) -> list[Entry]:
    seconds = attempt(_seconds, entry.clip)
    if isinstance(seconds, AudioError) or seconds < 1:
        return [entry]
    blocks = max(2, min(count, int(seconds / SHORTEST_BLOCK)))
    edges = [round((entry.clip.start or 0) + seconds * at / blocks, 3) for at in range(blocks + 1)]
    return [replace(entry, clip=replace(entry.clip, start=a, end=b)) for a, b in pairwise(edges)]


def _seconds(clip: Clip) -> float:
    return sum(map(len, decode(clip))) / RATE
