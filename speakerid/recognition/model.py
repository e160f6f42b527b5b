"""What a model holds. Every change makes a new one, so a failed change leaves the old whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speakerid.errors import InputError
from speakerid.features.extraction import unit
from speakerid.features.fingerprint import Fingerprint
from speakerid.features.frontend import FRONT_ENDS
from speakerid.recognition.machines import CodeMachines, PairMachines
from speakerid.svm import SOLVERS
from speakerid.svm.codes import CODINGS as CODINGS
from speakerid.tuning import TUNERS
from speakerid.units import Floats

MAX_SPEAKERS = 10_000
ROWS = 48
"""Training rows of every speaker. Equal numbers keep those with more audio from being favoured."""


@dataclass(frozen=True)
class Settings:
    """The user's choices, which the model remembers."""

    tuner: str = "coarse-fine"
    svm: str = "smo"
    coding: str = "ovo"
    features: str = "mfcc"
    seed: int = 0

    def __post_init__(self) -> None:
        tables = {
            "tuner": TUNERS,
            "svm": SOLVERS,
            "coding": CODINGS,
            "features": FRONT_ENDS,
        }
        for option, known in tables.items():
            if (value := getattr(self, option)) not in known:
                raise InputError(f"There is no {option} {value!r}: choose {', '.join(known)}.")
        if self.coding != "ovo" and self.svm != "lssvm":
            raise InputError(f"The coding {self.coding!r} needs the SVM 'lssvm': choose that too.")
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**32:
            raise InputError(f"The seed {self.seed!r} is no whole number from 0 to {2**32 - 1}.")

    def changed(self, choices: Mapping[str, Any]) -> "Settings":
        """These settings with the choices that are not None. A coding ends with its SVM."""
        given = {key: value for key, value in choices.items() if value is not None}
        if given.get("features", self.features) != self.features:
            raise InputError(
                f"This model holds {self.features!r} features, and cannot change to "
                f"{given['features']!r}: enrol the audio into a new model."
            )
        if given.get("svm", self.svm) != self.svm:
            given.setdefault("coding", Settings.coding)
        return replace(self, **given)


@dataclass(frozen=True)
class Tuning:
    """What the last search found, and how many speakers there were then."""

    C: float
    gamma: float
    accuracy: float
    speakers: int


@dataclass(frozen=True, eq=False)
class Speaker:
    """A person's window vectors in order of time, and the fingerprints of their recordings."""

    name: str
    vectors: NDArray[np.float16]
    recordings: tuple[Fingerprint, ...]
    speech_seconds: float

    @property
    def rows(self) -> Floats:
        """The ``ROWS`` vectors that the SVMs train on; few windows are repeated."""
        return self.vectors[spread(len(self.vectors), ROWS)].astype(np.float32)

    @cached_property
    def centre(self) -> Floats:
        """The direction of the mean vector."""
        return unit(self._mean)

    @property
    def scatter(self) -> float:
        """The mean of 1 - cosine between the windows and the centre."""
        return 1 - float(self._mean @ self.centre)

    @cached_property
    def _mean(self) -> Floats:
        return np.asarray(self.vectors.astype(np.float32).mean(axis=0))


@dataclass(frozen=True, eq=False)
class Model:
    """Speakers sorted by name, so that the order of enrolment leaves no trace.

    ``front_end`` is the front end's own settings. ``background`` names the shipped voices that
    a stranger is told by, and ``shift`` moves that test's threshold, in log odds.
    """

    settings: Settings
    front_end: Mapping[str, str] = field(default_factory=dict)
    background: str = ""
    speakers: tuple[Speaker, ...] = ()
    tuning: Tuning | None = None
    machines: PairMachines | CodeMachines | None = None
    shift: float = 0.0

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The speakers' names; a speaker's place here is their label in the machines."""
        return tuple(speaker.name for speaker in self.speakers)

    @cached_property
    def centres(self) -> Floats:
        """Each speaker's centre, shape (speakers, columns)."""
        return np.stack([speaker.centre for speaker in self.speakers])

    @cached_property
    def rows(self) -> Floats:
        """Each speaker's training rows, shape (speakers, ROWS, columns)."""
        rows = np.empty((len(self.speakers), ROWS, self.centres.shape[1]), np.float32)
        for index, speaker in enumerate(self.speakers):
            rows[index] = speaker.rows
        return rows


def spread(available: int, wanted: int) -> NDArray[np.intp]:
    """``wanted`` places spread evenly over ``available`` ones."""
    return (2 * np.arange(wanted) + 1) * available // (2 * wanted)
