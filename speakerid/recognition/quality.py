"""Quality measures of a channel, from the ``acoustics`` of speech that came through it.

Each runs from 0 to 1. Voices sound more alike where both sides have the same fault, and one voice
less like itself where only one side has it.
"""

from functools import cache

import numpy as np

from speakerid.features.mfcc import COEFFICIENTS, cosine_transform
from speakerid.units import Floats

_MIDDLE, _TOP = slice(6, 18), slice(22, None)
"""Mel bands: about 0.5 to 3.5 kHz, and from 5 kHz up."""


def narrowness(acoustics: Floats) -> Floats:
    """How surely the top of the band is lost: 0 down to 9 dB below the middle, and 1 from 26 dB."""
    drop = acoustics[..., 1:COEFFICIENTS] @ _drop_from_cepstra()
    return np.asarray(np.clip((drop - 2) / 4, 0, 1))


def noisiness(acoustics: Floats) -> Floats:
    """How far a background fills the dips of speech: 0 if its level varies by 12 dB, 1 by 4 dB."""
    variance = acoustics[..., COEFFICIENTS] - np.square(acoustics[..., 0])
    return np.asarray(np.clip(1 - np.log(np.maximum(variance, 1)) / 2, 0, 1))


@cache
def _drop_from_cepstra() -> Floats:
    bands = np.linalg.pinv(cosine_transform()[:-1, 1:])
    return np.asarray(bands[:, _MIDDLE].mean(axis=1) - bands[:, _TOP].mean(axis=1))
