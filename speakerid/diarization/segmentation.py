"""A recording's speech as short segments, each likely to hold one voice.

The front end's embeddings are the cost of diarization, so the cuts are placed by something cheaper:
the pauses, and the small MFCC network's vectors of chunks of 0.4 s. Speech is embedded once, and a
second time only around changes of voice.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from speakerid.blas import serial_blas
from speakerid.diarization.clustering import Flags, Indices
from speakerid.diarization.rules import Rule, rule_for
from speakerid.features.extraction import Embedding, Source, Steps, embed_windows, extract
from speakerid.features.frontend import FrontEnd
from speakerid.features.mfcc import COEFFICIENTS
from speakerid.features.xvector import MfccFrontEnd
from speakerid.parallel import Map, thread_map
from speakerid.units import Floats

CHUNK = 4
"""Steps in a chunk, which is the resolution of a change of voice that has no pause."""
LONGEST = 8
"""Chunks in a segment, at most."""
PASSAGE = 300
"""Steps of speech that are cut and embedded together, which keeps memory flat."""

# In units of the usual scatter of one chunk: what a cut costs, and what a pause takes off that.
_CUT, _PAUSE = 1.12, 0.25
_LONG_PAUSE = 10
# Shares of a voice's usual similarity, below which neighbours and halves may be two people.
_NEIGHBOURS, _HALVES = 0.75, 0.875
_HALF = 2
_SAME_AUDIO = 0.65
"""The cosine of chunks that are the same audio is about 0.9; that of others is under 0.5."""
_REMEMBERED, _COMPARED = 2000, 100
_MFCC = MfccFrontEnd({}, None)


@dataclass(frozen=True, eq=False)
class Segments:
    """The speech of one recording, in order of time.

    Chunk i covers the steps from ``spans[i, 0]`` up to ``spans[i, 1]``, has the MFCC network's
    vector ``vectors[i]`` and the log energy ``levels[i]``, and lies in the segment ``owners[i]``.
    Each segment has an embedding.
    """

    spans: Indices
    vectors: NDArray[np.float16]
    levels: Floats
    owners: Indices
    embeddings: list[Embedding]


@serial_blas()
def segment(front_end: FrontEnd, source: Source, workers: Map = thread_map) -> Segments:
    """Read a recording once, while the workers embed its speech."""
    parts = list(workers(partial(_cut, front_end), _passages(extract(front_end, source))))
    if not parts:
        none = np.arange(0)
        return Segments(
            none.reshape(0, 2), none.astype(np.float16), none.astype(np.float32), none, []
        )
    firsts = np.cumsum([0, *(len(part.embeddings) for part in parts[:-1])])
    return Segments(
        np.concatenate([part.spans for part in parts]),
        np.concatenate([part.vectors for part in parts]),
        np.concatenate([part.levels for part in parts]),
        np.concatenate([part.owners + first for part, first in zip(parts, firsts, strict=True)]),
        [embedding for part in parts for embedding in part.embeddings],
    )


def repeated(segments: Segments) -> Flags:
    """Which segments play earlier ones again, as a jingle or a telephone menu does.

    Copies are far more alike than anything that a person says twice, and would pass for a voice.
    Each is compared with the last ``_REMEMBERED`` chunks that were new.
    """
    count = len(segments.embeddings)
    edges = np.searchsorted(segments.owners, np.arange(count + 1))
    found = np.zeros(count, bool)
    known = np.empty((0, segments.vectors.shape[1]), np.float32)
    for first in range(0, count, _COMPARED):
        chunks = slice(edges[first], edges[min(first + _COMPARED, count)])
        vectors, owners = segments.vectors[chunks].astype(np.float32), segments.owners[chunks]
        nearest = np.maximum(
            (vectors @ known.T).max(axis=1, initial=0),
            (vectors @ vectors.T).max(axis=1, initial=0, where=owners[:, None] > owners),
        )
        means = np.bincount(owners - first, nearest) / np.bincount(owners - first)
        found[first : first + _COMPARED] = means > _SAME_AUDIO
        known = np.concatenate([known, vectors[~found[owners]]])[-_REMEMBERED:]
    return found


def _passages(batches: Iterable[Steps]) -> Iterator[tuple[Steps, Indices]]:
    """About ``PASSAGE`` steps of speech at a time, with their places. Each ends at a pause."""
    held: list[Steps] = []
    places = np.arange(0)
    position = 0
    for steps in batches:
        if steps.speech.any():
            held.append(steps.take(steps.speech))
            places = np.append(places, position + np.flatnonzero(steps.speech))
        position += steps.size
        if len(places) >= PASSAGE + PASSAGE // 4:
            rows = Steps.join(held)
            end = PASSAGE - int(np.diff(places[PASSAGE // 2 : PASSAGE + 1])[::-1].argmax())
            yield rows.take(slice(end)), places[:end]
            held, places = [rows.take(slice(end, None))], places[end:]
    if held:
        yield Steps.join(held), places


def _cut(front_end: FrontEnd, passage: tuple[Steps, Indices]) -> Segments:
    rows, places = passage
    pauses = np.diff(places, prepend=places[0]) - 1
    runs = pairwise([0, *np.flatnonzero(pauses > 0), rows.size])
    starts = [np.linspace(a, b, max(1, round((b - a) / CHUNK)), False, dtype=int) for a, b in runs]
    edges = np.append(np.concatenate(starts), rows.size)
    statistics = (
        rows.features
        if isinstance(front_end, MfccFrontEnd)
        else _MFCC.start().push(np.empty(0, np.float32), rows.cepstra.reshape(-1, COEFFICIENTS))
    )
    vectors = _MFCC.embed([statistics[a:b] for a, b in pairwise(edges)])

    def embed(parts: list[range]) -> dict[range, Embedding]:
        windows = [rows.take(slice(edges[part.start], edges[part.stop])) for part in parts]
        return dict(zip(parts, embed_windows(front_end, windows), strict=True)) if parts else {}

    before = pauses[edges[:-1]]
    rough = embed([range(*ends) for ends in pairwise(_partition(vectors, before))])
    parts = _refined(rough, vectors, before, embed, rule_for(front_end))
    return Segments(
        np.column_stack([places[edges[:-1]], places[edges[1:] - 1] + 1]),
        vectors.astype(np.float16),
        np.maximum.reduceat(rows.cepstra[:, :, 0].max(axis=1), edges[:-1]),
        np.repeat(np.arange(len(parts)), list(map(len, parts))),
        list(parts.values()),
    )


def _refined(
    rough: dict[range, Embedding],
    vectors: Floats,
    pauses: Indices,
    embed: Callable[[list[range]], dict[range, Embedding]],
    rule: Rule,
) -> dict[range, Embedding]:
    """The segments, of which those near a change of voice are cut in two if their halves differ.

    One with a pause at both ends seldom holds a change, and is left alone.
    """

    def alike(one: Embedding, other: Embedding, share: float) -> bool:
        noise = np.prod([1 + rule.half_life / part.speech_seconds for part in (one, other)])
        return bool(one.vector @ other.vector * np.sqrt(noise) >= share * rule.within)

    changes = [(a, b) for a, b in pairwise(rough) if not alike(rough[a], rough[b], _NEIGHBOURS)]
    pauses = np.append(pauses, 0)
    halves = {
        part: _halves(part, vectors)
        for part in chain.from_iterable(changes)
        if len(part) >= 2 * _HALF and not (pauses[part.start] and pauses[part.stop])
    }
    finer = embed(list(chain.from_iterable(halves.values())))
    parts: dict[range, Embedding] = {}
    for part, whole in rough.items():
        if part in halves and not alike(finer[halves[part][0]], finer[halves[part][1]], _HALVES):
            parts |= {half: finer[half] for half in halves[part]}
        else:
            parts[part] = whole
    return parts


def _halves(part: range, vectors: Floats) -> tuple[range, range]:
    """The two parts that leave the least scatter."""
    sums = np.cumsum(vectors[part], axis=0)
    sizes = np.arange(_HALF, len(part) - _HALF + 1)
    left, right = sums[sizes - 1], sums[-1] - sums[sizes - 1]
    explained = np.vecdot(left, left) / sizes + np.vecdot(right, right) / (len(part) - sizes)
    size = sizes[explained.argmax()]
    return part[:size], part[size:]


def _partition(vectors: Floats, pauses: Indices) -> list[int]:
    """The edges of the segments with the least scatter in all, at a price for each cut.

    This is optimal partitioning by dynamic programming. ``pauses`` are the steps before each chunk.
    """
    count = len(vectors)
    if count == 1:
        return [0, 1]
    scatter = np.median(1 - np.vecdot(vectors[1:], vectors[:-1])) + 1e-6
    sums = np.cumsum(np.vstack([np.zeros_like(vectors[0]), vectors]), axis=0, dtype=float)
    products = sums @ sums.T / scatter
    squares = products.diagonal()
    prices = _CUT - _PAUSE * (pauses > 0) * (1 + pauses / _LONG_PAUSE)
    best, previous = np.zeros(count + 1), [0] * (count + 1)
    for end in range(1, count + 1):
        starts = np.arange(max(0, end - LONGEST), end)
        explained = (squares[starts] + squares[end] - 2 * products[starts, end]) / (end - starts)
        totals = best[starts] + prices[starts] - explained
        best[end], previous[end] = totals.min(), int(starts[totals.argmin()])
    edges = [count]
    while edges[-1]:
        edges.append(previous[edges[-1]])
    return edges[::-1]
