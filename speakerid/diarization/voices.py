"""The voices of one recording: segment, cluster, resegment."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from speakerid.blas import serial_blas
from speakerid.diarization.clustering import (
    Clusters,
    Flags,
    Indices,
    agglomerate,
    cluster,
    reduce_to,
)
from speakerid.diarization.resegmentation import affinities, resegment
from speakerid.diarization.rules import Rule
from speakerid.diarization.segmentation import Segments, repeated
from speakerid.features.extraction import Embedding, mean_embedding
from speakerid.units import STEPS_PER_SECOND, Floats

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

    voices: dict[int, Voice]
    speech: list[Stretch]
    clean: list[Stretch]


@serial_blas()
def find_voices(segments: Segments, rule: Rule, count: int | None = None) -> Voices:
    """The voices in a recording's segments: ``count`` of them if it is given and they suffice."""
    if not segments.embeddings:
        return Voices({}, [], [])
    singles = Clusters.of(segments.embeddings, rule)
    fresh = ~repeated(segments)
    clustered = np.full(len(fresh), -1)
    clustered[fresh] = cluster(singles.take(fresh), rule, count)
    scores = affinities(singles, clustered, rule)
    labels = resegment(segments, scores, clustered)
    kept, dense = np.unique(_majority(segments, labels)[fresh], return_inverse=True)
    kept = kept[singles.take(fresh).merged(dense).voices(count)]
    if count and len(kept) < scores.shape[1]:
        labels = np.where(clustered < 0, scores.argmax(axis=1), clustered)[segments.owners]
    else:  # What is left of a voice that has lost its substance goes to the next best.
        scores = scores[:, kept]
        next_best = scores.argmax(axis=1)[segments.owners]
        labels = np.where(np.isin(labels, kept), np.searchsorted(kept, labels), next_best)
    return _collect(segments, singles, fresh, scores, labels)


def _collect(
    segments: Segments, singles: Clusters, fresh: Flags, scores: Floats, labels: Indices
) -> Voices:
    """The voices that have these chunks. Audio that is played again counts once in each."""
    majority = _majority(segments, labels)
    voices = {}
    for voice in np.unique(labels).tolist():
        own = np.flatnonzero((majority == voice) & fresh)
        own = own if len(own) else np.unique(segments.owners[labels == voice])
        voices[voice] = Voice(
            mean_embedding(segments.embeddings[one] for one in own),
            singles.take(own).merged(np.zeros_like(own)),
            float(np.median(segments.levels[labels == voice])),
        )
    rivals = np.where(majority[:, None] == np.arange(scores.shape[1]), -np.inf, scores).max(axis=1)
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
    labels = agglomerate(clusters, rule, count)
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


def _clean(spans: Indices, labels: Indices, pure: Flags) -> list[Stretch]:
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
