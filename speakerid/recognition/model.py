"""What a model holds. Every change makes a new one, so a failed change leaves the old whole."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from speakerid.errors import InputError
from speakerid.features.frontend import FRONT_ENDS
from speakerid.features.weights import Weights
from speakerid.recognition.machines import CodeMachines, PairMachines
from speakerid.recognition.speaker import ROWS, SHRINKAGE, Speaker, shrunk
from speakerid.svm import SOLVERS
from speakerid.svm.codes import CODINGS
from speakerid.tuning import TUNERS
from speakerid.units import Floats

MAX_SPEAKERS = 10_000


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
                f"This model holds {self.features!r} features: change them with "
                f"'speakerid train --features {given['features']}', or enrol into a new model."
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
class Model:
    """Speakers sorted by name, so that the order of enrolment leaves no trace.

    ``front_end`` is the front end's own settings. ``calibration`` names the shipped constants that
    tell members from strangers, and ``offset`` is subtracted from their log odds. ``shrinkage``
    is that of the rows that the machines were trained on.
    """

    settings: Settings
    front_end: Mapping[str, str]
    calibration: Weights
    speakers: tuple[Speaker, ...] = ()
    tuning: Tuning | None = None
    machines: PairMachines | CodeMachines | None = None
    offset: float = 0.0
    shrinkage: float = SHRINKAGE

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The speakers' names; a speaker's place here is their label in the machines."""
        return tuple(speaker.name for speaker in self.speakers)

    @cached_property
    def centroids(self) -> Floats:
        """Each speaker's centroid, shape (speakers, columns)."""
        return np.stack([speaker.centroid for speaker in self.speakers])

    @cached_property
    def rows(self) -> Floats:
        """Each speaker's training rows, shape (speakers, ROWS, columns)."""
        rows = np.empty((len(self.speakers), ROWS, self.centroids.shape[1]), np.float32)
        for index, speaker in enumerate(self.speakers):
            rows[index] = shrunk(speaker.rows, self.shrinkage)
        return rows
