"""Labelled spans of time, and which stretches of them are compared."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

STRANGER = ""
"""The label of someone who is not known."""

Region = tuple[float, float]
Labelled = tuple[float, float, str]
"""A start and an end in seconds, and a label."""


class Span(NamedTuple):
    """A stretch of one person's speech, in seconds."""

    start: float
    end: float
    speaker: str


def sweep(*tracks: Sequence[Labelled]) -> Iterator[tuple[float, float, list[list[str]]]]:
    """Cut time at every boundary, and give the label of each open span, track by track."""
    changes: defaultdict[float, list[tuple[int, str, int]]] = defaultdict(list)
    for track, spans in enumerate(tracks):
        for start, end, speaker in spans:
            changes[start].append((track, speaker, 1))
            changes[end].append((track, speaker, -1))
    speaking: list[Counter[str]] = [Counter() for _ in tracks]
    for start, end in pairwise(sorted(changes)):
        for track, speaker, change in changes[start]:
            speaking[track][speaker] += change
        speaking = [+counts for counts in speaking]
        yield start, end, [list(counts.elements()) for counts in speaking]


def scored_stretches(
    reference: Sequence[Labelled],
    hypothesis: Sequence[Labelled],
    scored: Sequence[Region] | None,
    collar: float,
    skip_overlap: bool,
) -> Iterator[tuple[float, list[str], list[str]]]:
    """The seconds of each stretch that counts, with who speaks in it according to each side.

    Only the ``scored`` regions count, as in a UEM file; None means all. ``collar`` seconds on each
    side of a reference boundary do not, which is ``2 * collar`` in pyannote.metrics.
    """
    reference = [span for span in reference if span[1] > span[0]]
    collars = [(edge - collar, edge + collar, "") for span in reference for edge in span[:2]]
    regions = [(start, end, "") for start, end in scored or ()]
    for start, end, (truth, found, near, inside) in sweep(reference, hypothesis, collars, regions):
        if (inside or scored is None) and not near and not (skip_overlap and len(truth) > 1):
            yield end - start, truth, found
