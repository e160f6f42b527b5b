"""Giving every chunk to one of the voices that clustering found.

Two scores are added along Viterbi's best path, with a price on each change of voice. The segment's
embedding is the surer of who speaks. The chunk's own MFCC vector is the sharper in time, and moves
a change to where it happens inside a segment. Both leave the scored audio out of its own voice.
"""

import numpy as np
from numpy.typing import NDArray

from speakerid.diarization.clustering import Clusters, Indices, sum_by
from speakerid.diarization.rules import Rule
from speakerid.diarization.segmentation import Segments
from speakerid.units import STEPS_PER_SECOND, Floats

MFCC_WEIGHT = 6.0
CHANGE = 0.3
"""The price of a change of voice, in cosines times seconds. A pause lowers it."""
ROUNDS = 2

_BLOCK = 4000
"""Chunks that are decoded together, which keeps memory flat."""


def affinities(segments: Clusters, labels: Indices, rule: Rule) -> Floats:
    """How like each voice each segment is, a row for each: about the cosine with its vector."""
    voices = segments.merged(labels)
    own = labels[:, None] == np.arange(len(voices.weights))
    weights = segments.weights[:, None]
    # In its own voice, a second of the usual similarity stands in for the segment.
    products = segments.sums @ voices.sums.T - own * (
        segments.norms[:, None] - weights * rule.within
    )
    similarities = products / (weights * (voices.weights - own * (weights - 1)))
    reliabilities = weights / np.sqrt(segments.norms)[:, None]
    return np.asarray(similarities * reliabilities / np.sqrt(np.maximum(voices.within(rule), 0.1)))


def resegment(segments: Segments, scores: Floats, labels: Indices) -> Indices:
    """The voice of each chunk, from the segments' ``affinities`` and their ``labels`` so far."""
    starts, ends = segments.spans.T / STEPS_PER_SECOND
    pauses = starts - np.append(starts[0], ends[:-1])
    prices = CHANGE / (1 + pauses)
    labels = labels[segments.owners]
    count = scores.shape[1]
    for _ in range(ROUNDS if count > 1 else 0):
        sums = np.zeros((count, segments.vectors.shape[1]), np.float32)
        sums[: labels.max() + 1] = sum_by(labels, segments.vectors)
        for first in range(0, len(labels), _BLOCK):
            block = slice(first, first + _BLOCK)
            cosines = _cosines(segments.vectors[block], labels[block], sums)
            gains = scores[segments.owners[block]] + MFCC_WEIGHT * cosines
            labels[block] = best_path(gains * (ends - starts)[block, None], prices[block])
    return np.maximum(labels, 0)


def _cosines(vectors: NDArray[np.float16], labels: Indices, sums: Floats) -> Floats:
    own = labels[:, None] == np.arange(len(sums))
    products = vectors.astype(np.float32) @ sums.T
    squares = np.vecdot(sums, sums) - own * (2 * products - 1)
    return np.asarray((products - own) / np.sqrt(np.maximum(squares, 1)))


def best_path(gains: NDArray[np.floating], prices: NDArray[np.floating]) -> Indices:
    """The state at each step that has the most gains, less the price of each change."""
    totals = np.zeros(gains.shape[1])
    changed = np.empty(gains.shape, bool)
    path = np.empty(len(gains), np.intp)
    leaders = []
    for step, price in enumerate(prices.tolist()):
        leaders.append(totals.argmax())
        entry = totals[leaders[-1]] - price
        changed[step] = totals < entry
        totals = np.maximum(totals, entry) + gains[step]
    state = totals.argmax()
    for step in reversed(range(len(gains))):
        path[step] = state
        state = leaders[step] if changed[step, state] else state
    return path
