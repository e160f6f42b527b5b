"""What ships with each front end so that strangers can be told: other voices, and a rule.

``scripts/learning/acceptance.py`` learns these files.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from speakerid.errors import ModelError
from speakerid.features.extraction import Extractor, unit
from speakerid.features.frontend import FrontEnd
from speakerid.units import RATE, Floats

FOLDER = Path(__file__).parent / "data"
KNOWN = ("mfcc-1", "campplus-1")
GENERIC = "generic-1"
"""For an encoder that we have no voices of."""


@dataclass(frozen=True)
class Background:
    """The parameters of the acceptance test.

    ``weights`` weigh the terms of ``acceptance.Gate``, and ``scatter`` is a usual speaker's; the
    generic background has no more. ``cohort`` holds other people's vectors in many rooms, after
    ``project``, and ``channel`` is the direction in which channels move them most. ``brief`` is
    the direction in which short clips differ from long ones, and ``probe`` the front end's vector
    of a fixed sound.
    """

    weights: Floats
    scatter: Floats
    mean: Floats | None = None
    whitening: Floats | None = None
    cohort: Floats | None = None
    channel: Floats | None = None
    brief: Floats | None = None
    probe: Floats | None = None

    def project(self, vectors: Floats) -> Floats:
        """Unit vectors without what all voices or all short clips share, and less of the room."""
        if self.mean is not None:
            vectors = vectors - self.mean
        if self.brief is not None:
            vectors = vectors - np.vecdot(vectors, self.brief)[..., None] * self.brief
        return unit(vectors if self.whitening is None else vectors @ self.whitening)


@cache
def load_background(name: str) -> Background:
    """The shipped background that a model names."""
    if name not in (*KNOWN, GENERIC):
        raise ModelError(f"The model needs the background {name!r}: upgrade speakerid.")
    stored = load_file(FOLDER / f"{name}.safetensors")
    tensors = {key: tensor.astype(np.float32) for key, tensor in stored.items()}
    if "cohort" in tensors:
        tensors["cohort"] = unit(tensors["cohort"])  # Stored as directions of eight bits.
    return Background(**tensors)


def choose_background(front_end: FrontEnd) -> str:
    """The background made with this network. Exports of one network differ in their hashes."""
    heard = probe(front_end)
    for name in KNOWN:
        expected = load_background(name).probe
        if expected is not None and expected.shape == heard.shape and expected @ heard > 0.99:
            return name
    return GENERIC


def probe(front_end: FrontEnd) -> Floats:
    """The vector of two seconds of a gliding, pulsing buzz."""
    time = np.arange(2 * RATE) / RATE
    buzz = (100 * time + 25 * time**2) % 1 - 0.5
    samples = (0.1 * buzz * (1.2 + np.sin(20 * time))).astype(np.float32)
    return np.asarray(front_end.embed([Extractor(front_end).analyse(samples).features])[0])
