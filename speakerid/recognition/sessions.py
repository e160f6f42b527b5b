"""A team's sessions as the calibration sees them: a centroid and a few measures for each."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speakerid.features.extraction import WINDOW, Recording, unit
from speakerid.recognition.speaker import Speaker, window_seconds
from speakerid.units import STEPS_PER_SECOND, Floats

_BATCH = 64
_WINDOW_SECONDS = WINDOW / STEPS_PER_SECOND


class Sessions(NamedTuple):
    """A row for each session. A speaker with several first has a row for all of them together.

    ``within`` is the mean cosine between two windows of the session, and ``window_seconds`` their
    length.
    """

    centroid: Floats
    seconds: Floats
    within: Floats
    window_seconds: Floats
    acoustics: Floats


def team_sessions(
    speakers: Sequence[Speaker], project: Callable[[Floats], Floats], usual_within: float
) -> tuple[Sessions, NDArray[np.intp]]:
    """The sessions, and each speaker's rows among them: (speakers, most), the last repeated."""
    own: list[Sessions] = []
    for start in range(0, len(speakers), _BATCH):  # One product for many reads the projection once.
        embeddings = [speaker.embeddings for speaker in speakers[start : start + _BATCH]]
        projected = np.split(
            project(np.concatenate(embeddings)), np.cumsum([*map(len, embeddings)])
        )
        own += map(partial(_sessions, usual_within), speakers[start : start + _BATCH], projected)
    counts = np.array([[len(one.seconds)] for one in own])
    rows = counts.cumsum(axis=0) - counts + np.minimum(np.arange(counts.max()), counts - 1)
    joined = Sessions(*(np.concatenate(c, dtype=np.float32) for c in zip(*own, strict=True)))
    return joined._replace(centroid=unit(joined.centroid)), rows


def _sessions(usual: float, speaker: Speaker, projected: Floats) -> Sessions:
    recordings = speaker.recordings
    counts = [len(one.embeddings) for one in recordings]
    seconds = window_seconds(recordings)
    acoustics = np.repeat([one.acoustics for one in recordings], counts, axis=0)
    shares = (speaker.sessions == np.flatnonzero(np.bincount(speaker.sessions))[:, None]) * seconds
    totals = shares.sum(axis=1)
    shares /= totals[:, None]
    means = shares @ projected
    windows = 1 / (np.square(shares) @ np.repeat([*map(_overlap, recordings)], counts))
    # A window's cosine with itself says nothing, so the usual value takes its place.
    within = np.vecdot(means, means) - (1 - usual) / windows
    known = shares * acoustics.any(axis=1)
    known /= known.sum(axis=1)[:, None] + 1e-12
    length = np.minimum(totals / windows, _WINDOW_SECONDS)
    rows = Sessions(means, totals, within, length, known @ acoustics)
    if len(totals) == 1:
        return rows
    together = Sessions(*(totals @ column / totals.sum() for column in rows))
    together = together._replace(seconds=totals.sum())
    return Sessions(*(np.concatenate([[a], b]) for a, b in zip(together, rows, strict=True)))


def _overlap(recording: Recording) -> float:
    """How many windows hold each moment of speech. Only those of model format 1 overlap."""
    if recording.acoustics.any():
        return 1.0
    # Sliding windows are worth half a window less in each clip than those laid end to end.
    clips = len(recording.fingerprints)
    apart = max(clips, recording.speech_seconds / _WINDOW_SECONDS - clips / 2)
    return max(len(recording.embeddings) / apart, 1.0)
