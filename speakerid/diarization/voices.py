"""The voices of one recording: segment, cluster, resegment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.blas import serial_blas
from speakerid.diarization.clustering import (
    Clusters,
    Indices,
    Rule,
    agglomerate,
    cluster,
    reduce_to,
)
from speakerid.diarization.resegmentation import affinities, resegment
from speakerid.diarization.segmentation import Segments
from speakerid.features.extraction import Embedding, mean_embedding
from speakerid.units import STEPS_PER_SECOND

THRESHOLD = -0.5
"""The log odds from which two clusters of a recording are merged."""
LINK_THRESHOLD = -0.5
"""The same for the voices of several recordings."""
BRIDGE = 1.0
"""The longest pause inside a turn, in seconds."""
SHORTEST_CLEAN = 1.0
"""Seconds in a clean stretch, at least."""

_CLEAN_PAUSE = 0.3
_CLEAN_LEAD = 0.05
"""How much more like its voice than like any other a clean segment is."""


class Stretch(NamedTuple):
    """Seconds in which one voice speaks."""

    start: float
    end: float
    voice: int


@dataclass(frozen=True, eq=False)
class Voice:
    """All of one voice's speech in a recording, to be named and to be compared with others."""

    embedding: Embedding
    cluster: Clusters
    level: float


@dataclass(frozen=True, eq=False)
class Voices:
    """A recording's voices, all their ``speech``, and the part of it that is surely ``clean``."""

    voices: list[Voice]
    speech: list[Stretch]
    clean: list[Stretch]


@serial_blas()
def find_voices(segments: Segments, rule: Rule, count: int | None = None) -> Voices:
    """The voices in a recording's segments: ``count`` of them if it is given and they suffice."""
    if not segments.embeddings:
        return Voices([], [], [])
    singles = Clusters.of(segments.embeddings, rule)
    clustered = cluster(singles, rule, THRESHOLD, count)
    scores = affinities(singles, clustered, rule)
    labels = resegment(segments, scores, clustered)
    if count and len(np.unique(_majority(segments, labels))) < scores.shape[1]:
        labels = np.where(clustered < 0, scores.argmax(axis=1), clustered)[segments.owners]
    # A voice that holds no segment is left with scraps, which go to whoever holds theirs.
    majority = _majority(segments, labels)
    kept = np.unique(majority)
    labels = np.searchsorted(
        kept, np.where(np.isin(labels, kept), labels, majority[segments.owners])
    )
    majority, scores = np.searchsorted(kept, majority), scores[:, kept]
    merged = singles.merged(majority)
    voices = [
        Voice(
            mean_embedding(segments.embeddings[one] for one in np.flatnonzero(majority == voice)),
            merged.take(slice(voice, voice + 1)),
            float(np.median(segments.levels[labels == voice])),
        )
        for voice in range(len(kept))
    ]
    rivals = np.where(majority[:, None] == np.arange(len(kept)), -np.inf, scores).max(axis=1)
    sure = scores[np.arange(len(scores)), majority] > rivals + _CLEAN_LEAD
    pure = sure[segments.owners] & (labels == majority[segments.owners])
    speech = _stretches(segments.spans, labels, 0)
    return Voices(voices, speech, _clean(segments.spans, labels, pure))


@serial_blas()
def link(voices: list[Voice], rule: Rule, count: int | None = None) -> list[list[Voice]]:
    """The voices of any recordings, grouped by person: into ``count`` groups if it is given."""
    if not voices:
        return []
    clusters = Clusters.join([voice.cluster for voice in voices])
    labels = agglomerate(clusters, rule, LINK_THRESHOLD, count)
    if count:
        labels = reduce_to(clusters.merged(labels), rule, count)[labels]
    groups: list[list[Voice]] = [[] for _ in range(labels.max() + 1)]
    for voice, label in zip(voices, labels, strict=True):
        groups[label].append(voice)
    return groups


def _majority(segments: Segments, labels: Indices) -> Indices:
    """The voice of most of each segment's chunks."""
    counts = np.zeros((len(segments.embeddings), labels.max() + 1), np.int8)
    np.add.at(counts, (segments.owners, labels), 1)
    return np.asarray(counts.argmax(axis=1))


def _clean(spans: Indices, labels: Indices, pure: NDArray[np.bool_]) -> list[Stretch]:
    """Stretches of pure chunks, less those that touch another voice."""
    touching = (labels[1:] != labels[:-1]) & (spans[1:, 0] == spans[:-1, 1])
    usable = pure & ~np.append(touching, False) & ~np.append(False, touching)
    found = _stretches(spans, np.where(usable, labels, -1), _CLEAN_PAUSE)
    return [one for one in found if one.voice >= 0 and one.end - one.start >= SHORTEST_CLEAN]


def _stretches(spans: Indices, labels: Indices, pause: float) -> list[Stretch]:
    apart = spans[1:, 0] - spans[:-1, 1] > pause * STEPS_PER_SECOND
    breaks = np.flatnonzero(apart | (labels[1:] != labels[:-1]))
    firsts, lasts = np.append(0, breaks + 1), np.append(breaks, -1)
    starts, ends = spans[firsts, 0] / STEPS_PER_SECOND, spans[lasts, 1] / STEPS_PER_SECOND
    return list(map(Stretch, starts.tolist(), ends.tolist(), labels[firsts].tolist()))
