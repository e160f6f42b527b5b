"""Who is speaking now: samples are pushed in, and a decision comes out for every 0.1 s."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np
import soxr
from numpy.typing import ArrayLike

from speakerid.audio import convert
from speakerid.blas import serial_blas
from speakerid.features.extraction import (
    SPAN,
    Embedding,
    Extractor,
    Steps,
    embed_windows,
    mean_embedding,
    whole_steps,
)
from speakerid.features.frontend import FrontEnd
from speakerid.recognition.results import Decision, Verdict
from speakerid.recognition.scoring import Scorer, unscored
from speakerid.recognition.tracking import Tracker
from speakerid.units import RATE, STEP, STEPS_PER_SECOND, Floats

DEFERRED = 1200
"""Steps of an utterance's speech that wait for ``end`` unembedded, in about 4 MB."""
SILENCE_DB = -100.0

_NOTHING = np.empty(0, np.float32)


class Team(Protocol):
    """What a stream needs of a ``Recognizer``. Both may change at any moment."""

    @property
    def front_end(self) -> FrontEnd:
        """What embeds the speech."""

    @property
    def scorer(self) -> Scorer | None:
        """What judges the embeddings; None if nobody can be named."""


class LiveStream:
    """One stream of mono samples at ``rate``, for one thread at a time.

    The decisions do not depend on how the samples are cut. Without ``utterances``, nothing is kept
    for ``end``, which then only starts afresh: that suits a stream that never ends.
    """

    def __init__(self, team: Team, rate: float = RATE, *, utterances: bool = True) -> None:
        convert((), rate)  # Refuses a rate that is out of range.
        self._team, self._rate, self._utterances = team, rate, utterances
        self._position = 0
        self._pending: Floats
        self._restart()

    @property
    def speech_seconds(self) -> float:
        """The speech in the utterance so far."""
        return self._utterance.size / STEPS_PER_SECOND

    @serial_blas()
    def push(self, samples: ArrayLike) -> list[Decision]:
        """A decision for each step that these integers or floats complete."""
        decisions: list[Decision] = []
        for block in convert([samples], RATE):
            joined = np.concatenate([self._pending, self._resample(block)])
            whole = len(joined) - len(joined) % STEP
            decisions += map(self._decide, joined[:whole].reshape(-1, STEP))
            self._pending = joined[whole:]
        return decisions

    @serial_blas()
    def end(self) -> Verdict:
        """``identify``'s verdict on the audio since the last ``end``. Only the clock runs on."""
        scorer = self._current_scorer()
        rest = np.concatenate([self._pending, self._resample(_NOTHING, last=True)])
        self._position += len(rest)
        for step in whole_steps([rest], 1):
            self._select_speech(step)
        embedding = self._utterance.finish()
        self._restart()
        if scorer:
            return scorer.judge([embedding])[0]
        verdict = unscored(seconds := embedding.speech_seconds)
        return Verdict("unknown", speech_seconds=seconds) if verdict is None else verdict

    def _restart(self) -> None:
        self._resampler = None if self._rate == RATE else soxr.ResampleStream(self._rate, RATE, 1)
        self._pending = _NOTHING
        self._use(self._team.front_end)

    def _use(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._extractor = Extractor(front_end)
        self._tracker = Tracker(front_end)
        self._utterance = _Utterance(front_end)

    def _current_scorer(self) -> Scorer | None:
        """The team's scorer, if it fits. Another kind of front end drops the speech so far."""
        front_end, scorer = self._team.front_end, self._team.scorer
        if front_end is not self._front_end:
            if not same_embeddings(front_end.settings, self._front_end.settings):
                self._use(front_end)
            self._front_end = front_end
        return scorer if self._team.front_end is front_end else None

    def _resample(self, block: Floats, last: bool = False) -> Floats:
        return self._resampler.resample_chunk(block, last) if self._resampler else block

    def _select_speech(self, step: Floats) -> Steps:
        steps = self._extractor.push(step)
        speech = steps.take(steps.speech)
        if self._utterances:
            self._utterance.add(speech)
        return speech

    def _decide(self, step: Floats) -> Decision:
        scorer = self._current_scorer()
        v = self._tracker.push(self._select_speech(step), scorer)
        self._position += STEP
        time, level = self._position / RATE, decibels(step)
        return Decision(
            v.status, v.speaker, v.score, v.speech_seconds, v.candidates, None, time, level
        )


class _Utterance:
    """The embedding of pushed speech, computed only at the end or past ``DEFERRED`` steps."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._steps: deque[Steps] = deque()
        self._mean = mean_embedding([])
        self.size = 0

    def add(self, speech: Steps) -> None:
        self.size += speech.size
        self._steps += (speech.take(slice(n, n + 1)) for n in range(speech.size))
        if len(self._steps) > DEFERRED:
            self._embed(SPAN)

    def finish(self) -> Embedding:
        while left := len(self._steps):
            self._embed(SPAN if left >= SPAN + SPAN // 2 else left)
        return mean_embedding([self._mean])

    def _embed(self, count: int) -> None:
        span = Steps.join([self._steps.popleft() for _ in range(count)])
        parts = [self._mean, *embed_windows(self._front_end, [span])]
        parts = [part for part in parts if part.speech_seconds]
        # The running mean keeps its length, or later spans would count for too little.
        vector = np.average([p.vector for p in parts], 0, [p.speech_seconds for p in parts])
        self._mean = replace(mean_embedding(parts), vector=vector.astype(np.float32))


def same_embeddings(settings: Mapping[str, str], others: Mapping[str, str]) -> bool:
    """Whether two front ends' settings differ in nothing but the encoder's place."""
    return {**settings, "encoder": ""} == {**others, "encoder": ""}


def decibels(samples: Floats) -> float:
    """The level in dBFS, without any constant offset, from ``SILENCE_DB`` up."""
    centred = samples - samples.sum() / len(samples)
    power = float(centred @ centred) / len(samples)
    return max(10 * math.log10(power), SILENCE_DB) if power else SILENCE_DB
