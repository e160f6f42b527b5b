"""Whether a recording that should hold one voice holds several.

The embeddings that were made anyway decide whether to look: only if some stand apart from the rest
is the recording diarized. One person in two rooms can then come out as two voices, so it takes
more: voices that are far apart, or fairly far apart and taking turns, which rooms do not.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.diarization.clustering import Clusters
from speakerid.diarization.rules import Rule, rule_for
from speakerid.diarization.segmentation import segment
from speakerid.diarization.voices import Stretch, Voices, find_voices
from speakerid.features.extraction import Source
from speakerid.features.frontend import FrontEnd
from speakerid.units import STEPS_PER_SECOND

LEAST_CHECKED = 8.0
"""Seconds of speech below which a clip is not checked."""

_LEAST_WEIGHT = 3.0
_LEAST_CHANGES = 3
_MOST_ODD = 5
"""A long recording is only suspect with this many odd windows, as a few are always noise."""


class MainVoice(NamedTuple):
    """The voice that talks longest: its share of the speech, and its clean stretches."""

    share: float
    clean: list[Stretch]


def main_voice(
    front_end: FrontEnd, source: Source, vectors: NDArray[np.floating], steps: int
) -> MainVoice | None:
    """The main voice if there surely is another, and None if there may be only one.

    ``vectors`` are the embeddings of windows of the source's speech, each about ``steps`` long.
    """
    rule = rule_for(front_end)
    if not _suspect(vectors, steps / STEPS_PER_SECOND, rule):
        return None
    found = find_voices(segment(front_end, source), rule)
    seconds = {number: voice.embedding.speech_seconds for number, voice in found.voices.items()}
    main = max(seconds, key=seconds.__getitem__, default=0)
    if not any(_apart(found, main, other, rule) for other in seconds if other != main):
        return None
    clean = [stretch for stretch in found.clean if stretch.voice == main]
    return MainVoice(seconds[main] / sum(seconds.values()), clean)


def _suspect(vectors: NDArray[np.floating], seconds: float, rule: Rule) -> bool:
    """Whether some of these windows are unlike the rest."""
    if (count := len(vectors)) * seconds < LEAST_CHECKED:
        return False
    vectors = vectors.astype(np.float32)
    similarities = np.sort((vectors @ vectors.sum(axis=0) - 1) / (count - 1))
    odd = similarities[min(count // 50, _MOST_ODD - 1)]
    return bool(odd < rule.suspect * seconds / (seconds + rule.half_life))


def _apart(found: Voices, one: int, other: int, rule: Rule) -> bool:
    pair = Clusters.join([found.voices[one].cluster, found.voices[other].cluster])
    if pair.weights.min() < _LEAST_WEIGHT:
        return False
    between = pair.sums[0] @ pair.sums[1] / pair.weights.prod()
    order = [
        voice for start, end, voice in found.speech if voice in (one, other) and end - start > 1
    ]
    alternate = sum(first != second for first, second in pairwise(order)) >= _LEAST_CHANGES
    limit = rule.apart_in_turns if alternate else rule.apart
    return bool(between < limit * np.sqrt(np.maximum(pair.within(rule), 0).prod()))
