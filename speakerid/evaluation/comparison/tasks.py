"""A table or a corpus, as training rows with their folds and a held-out test part."""

import logging
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import MinMaxScaler

from speakerid.errors import AudioError, InputError
from speakerid.evaluation.comparison.tables import LabelledRows
from speakerid.evaluation.corpora import Entry
from speakerid.evaluation.splits import split_corpus
from speakerid.features.extraction import embed_recording
from speakerid.features.frontend import FrontEnd
from speakerid.parallel import attempt_all
from speakerid.recognition.speaker import ROWS, spread
from speakerid.svm.table import Indices

TEST_SHARE = 0.3

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """What every contender gets. ``folds`` splits the training rows."""

    train: LabelledRows
    test: LabelledRows
    folds: list[tuple[Indices, Indices]]
    unreadable: tuple[AudioError, ...] = ()
    speakers: bool = False  # embeddings, which are tuned by their margins as in enrolment


def table_task(
    table: LabelledRows,
    test: LabelledRows | None = None,
    *,
    folds: int = 3,
    scale: bool = True,
    seed: int = 0,
) -> Task:
    """Hold out a stratified 30% unless ``test`` is given; scale the training part to [-1, 1]."""
    classes, counts = np.unique(table.y, return_counts=True)
    if len(classes) < 2:
        raise InputError("The table has only one class: give rows of at least two.")
    try:
        if test is None:
            parts = train_test_split(
                np.arange(len(table.y)), test_size=TEST_SHARE, stratify=table.y, random_state=seed
            )
            table, test = map(table.take, parts)
        splits = list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(*table))
    except ValueError as error:
        raise InputError(
            f"The class {classes[counts.argmin()]} has too few rows ({counts.min()}) for a test "
            f"part and {folds} folds: add rows, or leave the class out."
        ) from error
    if scale:
        scaled = MinMaxScaler((-1, 1)).fit(table.X).transform
        table, test = LabelledRows(scaled(table.X), table.y), LabelledRows(scaled(test.X), test.y)
    return Task(table, test, splits)


def corpus_task(
    entries: Sequence[Entry],
    front_end: FrontEnd,
    *,
    folds: int = 3,
    speakers: int = 10,
    seed: int = 0,
    progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> Task:
    """The enrolment windows of at most ``speakers`` people, with about a third held out.

    Neighbouring windows are near copies, so no recording or block lies on both sides of a split.
    """
    outer = split_corpus(_of_some_speakers(entries, speakers, seed), round(1 / TEST_SHARE), seed)
    if outer.flattered:
        _log.warning(
            "Speakers with only one recording or chapter (%d) are tested on another part of it, "
            "which flatters the accuracy.",
            len(outer.flattered),
        )
    placed = list(zip(outer.entries, outer.folds, strict=True))
    inner = split_corpus([entry for entry, fold in placed if fold], folds, seed)
    parts = [(entry, folds) for entry, fold in placed if not fold]
    rows, part, unreadable = _windows(
        [*zip(inner.entries, inner.folds, strict=True), *parts], front_end, progress
    )
    train, test, fold = rows.take(part < folds), rows.take(part == folds), part[part < folds]
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    if not len(test.y) or not splits or any(len(set(train.y[own])) < 2 for own, _ in splits):
        raise InputError(
            "The corpus has too little readable speech for folds and a test part: "
            "give two or more speakers, with about 10 s each."
        )
    return Task(train, test, splits, unreadable, speakers=True)


def _of_some_speakers(entries: Sequence[Entry], count: int, seed: int) -> list[Entry]:
    names = sorted({entry.speaker for entry in entries})
    if len(names) > count:
        _log.warning("Comparing on %d of the %d speakers; --speakers sets that.", count, len(names))
        names = random.Random(seed).sample(names, count)
    chosen = set(names)
    return [entry for entry in entries if entry.speaker in chosen]


def _windows(
    placed: Sequence[tuple[Entry, int]],
    front_end: FrontEnd,
    progress: Callable[[int, int | None], None],
) -> tuple[LabelledRows, Indices, tuple[AudioError, ...]]:
    """The rows, the part that each belongs to, and why some clips could not be read.

    Training gets about as many rows of a speaker as enrolment does, and no more clips are read.
    """
    most = max(ROWS // max((part for _, part in placed), default=1), 1)
    clips = defaultdict(list)
    for entry, part in placed:
        clips[entry.speaker, part].append(entry.clip)
    jobs = [(key, own[at]) for key, own in clips.items() for at in _some(len(own), most)]
    vectors: defaultdict[tuple[str, int], list[np.ndarray]] = defaultdict(list)
    unreadable = {}
    results = attempt_all(partial(embed_recording, front_end), [clip for _, clip in jobs])
    for done, ((key, clip), result) in enumerate(zip(jobs, results, strict=True), 1):
        progress(done, len(jobs))
        if isinstance(result, AudioError):
            unreadable[clip.path] = result
        else:
            vectors[key] += list(result.embeddings)
    kept = [(own[at], *key) for key, own in vectors.items() for at in _some(len(own), most)]
    if silent := {name for name, _ in clips} - {name for _, name, _ in kept}:
        _log.warning("Left out, for lack of readable speech: %s.", ", ".join(sorted(silent)))
    X, names, parts = (np.array([row[column] for row in kept]) for column in range(3))
    return LabelledRows(X.astype(np.float64), names), parts, tuple(unreadable.values())


def _some(available: int, most: int) -> Indices:
    return spread(available, min(available, most))
