"""Recordings with one party on each channel, where each microphone picks up the others."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from speakerid.diarization.voices import Voices
from speakerid.units import STEPS_PER_SECOND

_COVERED = 0.8
_FAINTER = 2.3
"""10 dB, as a difference of log energies."""


def crosstalk(channels: Sequence[Voices]) -> set[tuple[int, int]]:
    """The (channel, voice) pairs that only repeat a louder voice of another channel.

    Such a voice speaks only while the other does, and is either much fainter or as talkative:
    a listener who says "yes" now and then is neither.
    """
    end = max((stretch.end for voices in channels for stretch in voices.speech), default=0)
    active: dict[tuple[int, int], NDArray[np.bool_]] = {}
    for channel, voices in enumerate(channels):
        for start, stop, voice in voices.speech:
            steps = active.setdefault((channel, voice), np.zeros(_step(end), bool))
            steps[_step(start) : _step(stop)] = True
    found = set()
    for one, other in permutations(active, 2):
        both = np.count_nonzero(active[one] & active[other])
        faint, loud = (channels[channel].voices[voice].level for channel, voice in (one, other))
        repeats = both >= _COVERED * active[one].sum() and (faint, other) < (loud, one)
        if repeats and (loud - faint >= _FAINTER or both >= _COVERED * active[other].sum()):
            found.add(one)
    return found


def _step(seconds: float) -> int:
    return round(seconds * STEPS_PER_SECOND)
