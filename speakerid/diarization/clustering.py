"""Agglomerative clustering of embeddings, by the log odds that two clusters are one voice.

An embedding of d seconds is modelled as r times its voice's vector plus noise, where
r^2 = d / (d + half_life). Sums then give unbiased estimates of the similarity *between* two
clusters and *within* each. One voice is about as like another cluster of itself as it is like
itself, in any room and on any line, so the odds weigh the one against the other:

    log odds = sizes' W similarities
    similarities = (1, between, within the smaller cluster, within the larger)
    sizes = (1, u, U, u U, h, H)

where u and U are 1 / sqrt(1 + weight) of the smaller and the larger cluster, and h and H are one
over their effective numbers of segments. ``scripts/learning/diarization.py`` fits W.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.diarization.rules import Rule
from speakerid.features.extraction import Embedding
from speakerid.units import Floats

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

LEAST_VOICE = 1.5
"""The squared weights that make a voice: 1.5 s at a stretch, or four single words."""
LEAST_MEAN = 0.5
"""The mean weight of a voice's segments. Briefer ones are coughs, clicks and breaths."""
AMPLE = 30.0
"""The weight beyond which more speech adds no certainty: voices vary by more than noise."""
BLOCK = 250
"""Segments that are clustered together before all their clusters are, which keeps time linear."""
PRIOR = 10.0
"""The weight of ``Rule.within`` in a cluster's similarity within, in squared seconds."""
_MARGIN = 0.35
"""The cap on a cluster's similarity within, above the usual one. Only copied audio exceeds it."""
_CROWD, _LONG = 4, 10.0
"""The voices that show how alike people are in a recording, and the weight of a long one."""
_SLOPE, _MOST_RELIEF = 25.0, 3.0


class Clusters(NamedTuple):
    """Sums over each cluster's segments: of their weights w, w^2, (w / r)^2 and vectors w x / r.

    A weight is about the segment's seconds, but less for fragments, which resemble each other.
    """

    weights: Floats
    squares: Floats
    norms: Floats
    sums: Floats

    @classmethod
    def of(cls, embeddings: Sequence[Embedding], rule: Rule) -> "Clusters":
        """A cluster for each embedding."""
        seconds = np.array([one.speech_seconds for one in embeddings], np.float32)
        weights = 2 * seconds**2 / (seconds + 2)
        scales = weights * np.sqrt(1 + rule.half_life / seconds)
        vectors = np.array([one.vector for one in embeddings])
        return cls(weights, weights**2, scales**2, vectors * scales[:, None])

    @classmethod
    def join(cls, parts: Sequence["Clusters"]) -> "Clusters":
        """All these clusters in one list."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: slice | Indices | Flags) -> "Clusters":
        """Some of the clusters."""
        return Clusters(*(field[which] for field in self))

    def merged(self, labels: Indices) -> "Clusters":
        """A cluster for each label from 0 up. Those labelled -1 are left out."""
        return Clusters(*(sum_by(labels, field) for field in self))

    @property
    def substance(self) -> Floats:
        """Each cluster's amount of speech, as a multiple of the least that makes a voice."""
        return np.asarray(self.squares / np.maximum(LEAST_VOICE, LEAST_MEAN * self.weights))

    def voices(self, count: int | None) -> Flags:
        """Which clusters are voices. At least one is, or at least ``count``."""
        return np.asarray(self.substance >= min(1, np.sort(self.substance)[-(count or 1) :][0]))

    def within(self, rule: Rule) -> Floats:
        """The mean similarity of two segments of each cluster, drawn toward the usual one."""
        products = np.vecdot(self.sums, self.sums) - self.norms
        pairs = self.weights**2 - self.squares
        mean = (products + PRIOR * rule.within) / (pairs + PRIOR)
        return np.asarray(np.minimum(mean, rule.within + _MARGIN))


def sum_by(labels: Indices, rows: NDArray[np.floating]) -> Floats:
    """The sum of the rows of each label from 0 up. Those labelled -1 are left out."""
    sums = [
        rows[labels == label].sum(axis=0, dtype=np.float32) for label in range(labels.max() + 1)
    ]
    return np.array(sums, np.float32).reshape(-1, *rows.shape[1:])


class Merger:
    """Clusters that are being merged. ``labels`` say into which one each has gone."""

    def __init__(self, clusters: Clusters, rule: Rule) -> None:
        self.clusters = Clusters(*(field.copy() for field in clusters))
        self.labels = np.arange(len(clusters.weights))
        self._rule, self._within = rule, clusters.within(rule)

    def terms(self, one: int) -> tuple[Floats, Floats]:
        """The ``sizes`` and ``similarities`` of one cluster with each, a column for each."""
        weights, squares, _, sums = self.clusters
        own = np.array(
            [1 / np.sqrt(1 + np.minimum(weights, AMPLE)), squares / weights**2, self._within]
        )
        smaller = weights[one] < weights
        u, h, low = np.where(smaller, own[:, one, None], own)
        big_u, big_h, high = np.where(smaller, own, own[:, one, None])
        between, ones = sums @ sums[one] / (weights * weights[one]), np.ones_like(u)
        return np.array([ones, u, big_u, u * big_u, h, big_h]), np.array([ones, between, low, high])

    def odds(self, one: int) -> Floats:
        """The log odds that a cluster is one voice with each other that is left."""
        sizes, similarities = self.terms(one)
        odds: Floats = (sizes * (self._rule.weights @ similarities)).sum(axis=0)
        # The longer someone speaks, the likelier it is that a few odd seconds are theirs too.
        shares = self.clusters.weights / AMPLE
        lesser, greater = np.minimum(shares, shares[one]), np.maximum(shares, shares[one])
        odds += np.maximum(1 - lesser, 0) * np.log(np.maximum(greater, 1))
        odds[~self.left] = odds[one] = -np.inf
        return odds

    @property
    def left(self) -> Flags:
        """Which clusters have not gone into another."""
        return np.asarray(self.labels == np.arange(len(self.labels)))

    def merge(self, one: int, other: int) -> None:
        """Put the other cluster into the one."""
        for field in self.clusters:
            field[one] += field[other]
        self.labels[self.labels == other] = one
        self._within[one] = self.clusters.take(slice(one, one + 1)).within(self._rule)[0]


def agglomerate(clusters: Clusters, rule: Rule, count: int | None = None) -> Indices:
    """Labels from 0 up, after merging the likeliest pair while its odds pass the threshold.

    With a ``count``, no two voices are merged once that many are left.
    """
    merger = Merger(clusters, rule)
    # Each cluster's best odds when last looked at. One of any pair has seen the other as it is.
    best = np.full(len(clusters.weights), np.inf)
    while best[one := int(best.argmax())] > rule.threshold:
        odds = merger.odds(one)
        if count:
            voices = merger.left & (merger.clusters.substance >= 1)
            odds[voices & voices[one] & (voices.sum() <= count)] = -np.inf
        other = int(odds.argmax())
        best[one] = odds[other]
        if best[one] > rule.threshold and best[one] >= best.max() - 1e-3:
            merger.merge(one, other)
            best[one], best[other] = np.inf, -np.inf
    return np.unique(merger.labels, return_inverse=True)[1]


def reduce_to(clusters: Clusters, rule: Rule, count: int) -> Indices:
    """Labels from 0 up for at most ``count`` clusters, by the merges that mislabel the least."""
    merger = Merger(clusters, rule)
    weights = merger.clusters.weights

    def cheapest(one: int) -> tuple[float, int, int]:
        costs = np.logaddexp(0, -merger.odds(one)) * np.sqrt(np.minimum(weights, weights[one]))
        return float(costs.min()), one, int(costs.argmin())

    offers = {one: cheapest(one) for one in range(len(weights))}
    while len(offers) > count:
        _, one, other = offer = min(offers.values())
        if offer == cheapest(one):
            merger.merge(one, other)
            del offers[other]
        offers[one] = cheapest(one)
    return np.unique(merger.labels, return_inverse=True)[1]


def cluster(segments: Clusters, rule: Rule, count: int | None = None) -> Indices:
    """The voice of each of a recording's segments, from 0 up; -1 where it is still open."""
    size = len(segments.weights)
    labels = np.full(size, -1)
    for block in np.array_split(np.arange(size), -(-size // BLOCK)):
        found = agglomerate(segments.take(block), rule, count)
        kept = segments.take(block).merged(found).voices(count)
        labels[block] = np.where(kept, labels.max() + np.cumsum(kept), -1)[found]
    if size > BLOCK:
        labels = np.append(agglomerate(segments.merged(labels), rule, count), -1)[labels]
    voices = segments.merged(labels)
    final = reduce_to(voices, rule, count) if count else _rejoin(voices, rule)
    return np.asarray(np.append(final, -1)[labels])


def _rejoin(voices: Clusters, rule: Rule) -> Indices:
    """Labels from 0 up, after merging long voices at lower odds if the others are far apart.

    On one line or in one room, two people can be as alike as one person on two days. How alike
    the recording's other voices are tells which of the two it is.
    """
    labels = np.arange(len(voices.weights))
    if len(labels) >= _CROWD and (long := voices.weights >= _LONG).any():
        means = voices.sums / voices.weights[:, None]
        between = np.quantile((means @ means.T)[np.triu_indices(len(labels), 1)], 0.75)
        relief = np.clip(_SLOPE * (rule.between - between), 0, _MOST_RELIEF)
        lenient = replace(rule, threshold=rule.threshold - relief)
        labels[long] = len(labels) + agglomerate(voices.take(long), lenient)
    return np.unique(labels, return_inverse=True)[1]
