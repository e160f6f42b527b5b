"""Embeddings to verdicts: the SVMs say who, and the calibration says whether."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from speakerid.blas import serial_blas
from speakerid.errors import InputError
from speakerid.features.extraction import Embedding
from speakerid.recognition.calibration import Calibrator, load_calibration, log_odds
from speakerid.recognition.machines import Labels
from speakerid.recognition.model import Model
from speakerid.recognition.results import Candidate, Status, Verdict
from speakerid.units import Floats

THRESHOLD = 0.5
"""The score from which a name is given: log odds of 0."""
SHORTLIST = 8
"""The speakers nearest to an embedding, between whom the SVMs decide."""
LISTED = 5
"""The candidates that a verdict lists."""
LEAST_SPEECH = 0.2
"""Seconds of speech below which no verdict is given."""

_BATCH = 64
_LOST = np.float32(-0.01)
_ROUNDING = 1e-4  # More than log odds differ between batches of other sizes.


@dataclass(frozen=True)
class Ranking:
    """Each embedding's candidates, best first, and their log odds: (embeddings, candidates)."""

    labels: Labels
    odds: Floats


class Scorer:
    """Scores embeddings against one model, which has at least one speaker."""

    def __init__(self, model: Model, shortlist: int = SHORTLIST) -> None:
        self.model = model
        self._calibrator = Calibrator(load_calibration(model.calibration), model.speakers)
        self._size = min(shortlist, len(model.speakers))

    def rank(
        self, embeddings: Sequence[Embedding], also: int | None = None, leniency: float = 0.0
    ) -> Ranking:
        """The shortlist, which always holds the speaker ``also``, by each one's worst SVM margin.

        Only a candidate who beats all the others can be named, so a cycle names nobody. No
        candidate's log odds exceed those of the one before. ``leniency`` is added to the log odds.
        """
        model, each = self.model, np.arange(len(embeddings))[:, None]
        if not embeddings:
            return Ranking(np.empty((0, self._size), np.intp), np.empty((0, self._size), "f4"))
        terms = self._calibrator.terms(embeddings)
        odds = log_odds(self._calibrator.calibration.weights, terms)
        odds -= np.float32(model.offset - leniency)
        labels = np.argsort(-terms["similarity"], axis=1)[:, : self._size]
        if model.machines is None or model.tuning is None:
            return Ranking(labels, odds)
        if also is not None:
            labels[(labels != also).all(axis=1), -1] = also
        vectors = np.array([one.vector for one in embeddings])
        margins = model.machines.margins(vectors, model.rows, model.tuning.gamma, labels)
        order = np.argsort(-margins, axis=1, kind="stable")
        labels = labels[each, order]
        odds = odds[each, labels]
        np.minimum(odds, _LOST, out=odds, where=margins[each, order] <= 0)
        return Ranking(labels, np.minimum.accumulate(odds, axis=1))

    def verdicts(self, ranking: Ranking, seconds: list[float], closed_set: bool) -> list[Verdict]:
        """A verdict for each row of a ranking. This is where the threshold is applied."""
        names = self.model.names
        verdicts = []
        rows = zip(ranking.labels.tolist(), to_scores(ranking.odds).tolist(), seconds, strict=True)
        for labels, scores, length in rows:
            candidates = tuple(map(Candidate, [names[label] for label in labels[:LISTED]], scores))
            name = candidates[0].speaker if closed_set or scores[0] >= THRESHOLD else None
            status: Status = "unknown" if name is None else "identified"
            verdicts.append(Verdict(status, name, scores[0], length, candidates))
        return verdicts

    @serial_blas()
    def judge(
        self, embeddings: Iterable[Embedding], closed_set: bool = False, only: int | None = None
    ) -> list[Verdict]:
        """A verdict for each embedding: on who it is, or on whether it is the speaker ``only``."""
        results = []
        for batch in _batches(embeddings):
            spoken = _with_enough_speech(batch)
            ranking = self.rank(spoken, only)
            if only is not None:
                own = ranking.labels == only
                ranking = Ranking(ranking.labels[own, None], ranking.odds[own, None])
            seconds = [one.speech_seconds for one in spoken]
            scored = iter(self.verdicts(ranking, seconds, closed_set))
            for one in batch:
                verdict = unscored(one.speech_seconds)
                results.append(next(scored) if verdict is None else verdict)
        return results

    def offset_for(self, strangers: Iterable[Embedding], rate: float) -> float:
        """The model's ``offset`` at which new strangers like these are named at this rate.

        A new stranger outscores the k-th highest of n with probability k / (n + 1).
        """
        if not 0 < rate < 1:
            raise InputError(f"The share of strangers is {rate:g}: give one between 0 and 1.")
        spoken = map(_with_enough_speech, _batches(strangers))
        best = [self.rank(batch, leniency=self.model.offset).odds[:, 0] for batch in spoken]
        odds = np.sort(np.concatenate([np.empty(0), *best]))
        place = int(rate * (len(odds) + 1) + 1e-9)
        if place < 1:
            raise InputError(
                f"A rate of {rate:g} needs {math.ceil(1 / rate - 1e-9) - 1} clips of strangers' "
                f"speech, and there are {len(odds)}: add more, or ask for a higher rate."
            )
        return float(odds[-place] + _ROUNDING)


def to_scores(odds: Floats) -> NDArray[np.float64]:
    """Log odds as scores from 0 to 1, rounded down so that a refusal never shows as 0.5."""
    return np.asarray(np.floor(5e5 * (1 + np.tanh(odds.astype(float) / 2))) / 1e6)


def unscored(speech_seconds: float) -> Verdict | None:
    """The verdict on this much speech, if it is too little to score."""
    if speech_seconds >= LEAST_SPEECH:
        return None
    return Verdict("too_short" if speech_seconds else "no_speech", speech_seconds=speech_seconds)


def _with_enough_speech(embeddings: list[Embedding]) -> list[Embedding]:
    return [one for one in embeddings if one.speech_seconds >= LEAST_SPEECH]


def _batches(embeddings: Iterable[Embedding]) -> Iterator[list[Embedding]]:
    remaining = iter(embeddings)
    return iter(lambda: list(islice(remaining, _BATCH)), [])
