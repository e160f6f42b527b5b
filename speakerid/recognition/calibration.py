"""Whether an embedding is a given speaker's or a stranger's: one linear model over named terms.

    log odds = sum over the terms of weights[name] * terms[name]

No fixed cosine will do: a shared room, line or phrase makes all voices alike, and short speech
makes every cosine smaller. To add a term, add a line to ``Calibrator.terms`` and run
``scripts/learning/calibration.py``. ``docs/accuracy.md`` lists the terms and their weights.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speakerid.errors import ModelError
from speakerid.features.extraction import Embedding, unit
from speakerid.features.weights import Weights, load_weights
from speakerid.recognition.quality import narrowness, noisiness
from speakerid.recognition.sessions import Sessions, team_sessions
from speakerid.recognition.speaker import Speaker
from speakerid.units import Floats

CALIBRATIONS = {
    "mfcc": Weights("mfcc-2", "4f89869a83fa98d909cc834a65a88c22fd0a2707d15ff09bf990f957b56dcb1c"),
    "neural": Weights(
        "neural-2", "755325eca8c6a7363f170a5efcdc44ad7be43f23888de8127d5d9a09757d7cee"
    ),
}
"""The calibration of a new model, for each front end."""

TOP_N = 30
"""The cohort's embeddings nearest to a session, which tend to have come through a like channel."""
LONGEST_TEST, LONGEST_ENROLMENT = 8.0, 40.0
"""Seconds of speech beyond which more is no more trusted: other days differ more than that."""

Terms = Mapping[str, Any]
"""Each term by name, as a number or an array that broadcasts to (embeddings, speakers)."""

_CHUNK = 256
_QUALITY_SHARE = 0.2  # A measured difference of channel outweighs a chance likeness of voice.


@dataclass(frozen=True, eq=False)
class Calibration:
    """What ships for one front end. The neural one has constants only, and no vectors.

    ``weights`` weigh the terms for a verdict. ``enrolment_weights`` weigh them for the far more
    lenient question whether new audio can be a speaker's at all, and from the log odds
    ``surely_same`` up it cannot be anyone else's. ``usual_within`` is the within-speaker similarity
    that is assumed until windows show another. ``mean`` and ``projection`` take out of an embedding
    what channels put in, and ``cohort`` holds other people's embeddings in many channels.
    """

    usual_within: float
    weights: Mapping[str, float] = field(default_factory=dict)
    enrolment_weights: Mapping[str, float] = field(default_factory=dict)
    surely_same: float = math.inf
    mean: Floats | None = None
    projection: Floats | None = None
    cohort: Floats | None = None

    def project(self, vectors: Floats) -> Floats:
        """Unit vectors in the space where similarities are measured, and the cohort lies."""
        if self.mean is None or self.projection is None:
            return vectors
        return unit((vectors - self.mean) @ self.projection)


@cache
def load_calibration(weights: Weights) -> Calibration:
    """The shipped calibration that a model names."""
    tensors = load_weights(weights)

    def group(prefix: str) -> dict[str, float]:
        return {
            k.removeprefix(prefix): v.item() for k, v in tensors.items() if k.startswith(prefix)
        }

    return Calibration(
        tensors["usual_within"].item(),
        group("weights."),
        group("enrolment_weights."),
        tensors["surely_same"].item(),
        tensors.get("mean"),
        tensors.get("projection"),
        unit(tensors["cohort"]) if "cohort" in tensors else None,  # Directions of eight bits.
    )


def log_odds(weights: Mapping[str, float], terms: Terms) -> Floats:
    """The linear model, shape (embeddings, speakers)."""
    odds: Floats = np.zeros_like(terms["similarity"])
    for name, weight in weights.items():
        odds += weight * terms[name]
    return odds


class Calibrator:
    """Computes the terms for one team. ``log_odds`` weighs them."""

    def __init__(self, calibration: Calibration, speakers: Sequence[Speaker]) -> None:
        self.calibration, self._speakers = calibration, speakers

    def terms(self, embeddings: Sequence[Embedding]) -> Terms:
        """The terms of one or more embeddings, each beside each speaker's nearest session."""
        sessions, rows = self._sessions
        vectors = np.array([one.vector for one in embeddings])
        self._require_width(vectors.shape[1], sessions.centroid.shape[1])
        vectors = self.calibration.project(vectors)
        cosines, each = vectors @ sessions.centroid.T, np.arange(len(vectors))[:, None]
        nearest = _highest(cosines, rows)
        similarity = cosines[each, nearest]
        # Each member's session in the best match's channel. Their own nearest session would be the
        # highest of several by chance, and a second room would raise the first one's threshold.
        best, quality = cosines.argmax(axis=1), self._session_quality
        unlike = _QUALITY_SHARE * np.abs(quality[:, best, None] - quality[:, None]).sum(axis=0)
        peers = _highest(sessions.centroid[best] @ sessions.centroid.T - unlike, rows)
        test = np.array([[min(e.speech_seconds, LONGEST_TEST) ** -0.5] for e in embeddings], "f4")
        enrolment = np.minimum(sessions.seconds[nearest], LONGEST_ENROLMENT) ** -0.5
        windows = sessions.window_seconds[nearest] ** -0.5
        tested = _quality_measures(np.array([one.acoustics for one in embeddings]))[..., None]
        # Where the enrolled channel is not known, it is taken to be shared, which is the safe side.
        enrolled = np.where(self._has_acoustics[nearest], quality[:, nearest], tested)
        shared, mismatch = np.minimum(tested, enrolled), np.abs(tested - enrolled)
        size = len(rows)
        trust = (size - 1) / (size + 1)  # What the other members show counts less if they are few.
        others = cosines[each, peers]
        others = trust * (others.sum(axis=1, keepdims=True) - others) / max(size - 1, 1)
        terms = {
            "bias": 1.0,
            "similarity": similarity,
            "short_test": test,
            "short_enrolment": enrolment,
            "both_short": test * enrolment,
            "similarity_if_short_test": similarity * test,
            "similarity_if_short_enrolment": similarity * enrolment,
            "similarity_if_short_windows": similarity * windows,
            "short_test_and_windows": test * windows,
            "within_speaker": sessions.within[nearest],
            "log_team_size": math.log(size),
            "trust": trust,
            "other_members": others,
            "similarity_if_others_alike": similarity * others,
            "between_speakers": trust * _mean_cosines(sessions.centroid, peers),
            "shared_narrow_band": shared[0],
            "band_mismatch": mismatch[0],
            "shared_noise": shared[1],
            "noise_mismatch": mismatch[1],
        }
        if self.calibration.cohort is not None:
            terms["cohort"] = (vectors @ self._cohort_means.T)[each, nearest]
        return terms

    @cached_property
    def _sessions(self) -> tuple[Sessions, NDArray[np.intp]]:
        calibration = self.calibration
        if calibration.mean is not None:
            self._require_width(len(calibration.mean), len(self._speakers[0].centroid))
        return team_sessions(self._speakers, calibration.project, calibration.usual_within)

    @cached_property
    def _has_acoustics(self) -> NDArray[np.bool_]:
        """False for a session with embeddings from model format 1 alone."""
        return np.asarray(self._sessions[0].acoustics.any(axis=1))

    @cached_property
    def _session_quality(self) -> Floats:
        return _quality_measures(self._sessions[0].acoustics)

    @cached_property
    def _cohort_means(self) -> Floats:
        """For each session, the mean of the ``TOP_N`` nearest embeddings of the cohort."""
        cohort, centroids = self.calibration.cohort, self._sessions[0].centroid
        assert cohort is not None
        chunks = np.split(centroids, range(_CHUNK, len(centroids), _CHUNK))
        nearest = (np.argpartition(c @ cohort.T, -TOP_N, axis=1)[:, -TOP_N:] for c in chunks)
        return np.concatenate([cohort[rows].mean(axis=1) for rows in nearest])

    @staticmethod
    def _require_width(one: int, other: int) -> None:
        if one != other:
            raise ModelError("The model's embeddings do not fit its front end: enrol again.")


def _quality_measures(acoustics: Floats) -> Floats:
    """The narrowness and the noisiness of each row, shape (2, rows)."""
    return np.stack([narrowness(acoustics), noisiness(acoustics)])


def _highest(cosines: Floats, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each row of cosines with all sessions, each speaker's session with the highest."""
    return np.asarray(rows[np.arange(len(rows)), cosines[:, rows].argmax(axis=2)])


def _mean_cosines(centroids: Floats, chosen: NDArray[np.intp]) -> Floats:
    """For each row of ``chosen``, the mean cosine between any two of those centroids."""
    count = chosen.shape[1]
    marks = np.zeros((len(chosen), len(centroids)), np.float32)
    np.put_along_axis(marks, chosen, 1, axis=1)
    sums = marks @ centroids
    return np.asarray((np.vecdot(sums, sums)[:, None] - count) / max(count * (count - 1), 1))
