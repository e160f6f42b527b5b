"""The numbers in which the front ends differ.

``scripts/learning/diarization.py`` prints the weights. The rest was chosen by trial on
conversations of the speakers that it learns from.
"""

from dataclasses import dataclass

import numpy as np

from speakerid.features.frontend import FrontEnd
from speakerid.features.xvector import MfccFrontEnd
from speakerid.units import Floats


@dataclass(frozen=True, eq=False)
class Rule:
    """How one front end's embeddings behave. ``clustering`` has the model."""

    half_life: float
    """Seconds of speech at which an embedding is half voice and half noise."""
    within: float
    """The usual similarity of one voice's segments."""
    between: float
    """The similarity below which a recording's voices count as far apart."""
    weights: Floats
    """W, of the log odds that two clusters are one voice."""
    threshold: float
    """The log odds from which clusters are merged."""
    suspect: float
    """A window whose similarity with the rest of its clip is lower may be someone else's."""
    apart: float
    """Voices whose similarity is less than this share of their own are surely two people."""
    apart_in_turns: float
    """The same for voices that take turns."""


NEURAL = Rule(
    half_life=1.5,
    within=0.8,
    between=0.3,
    weights=np.array(
        [
            [0.07, 25.26, -10.66, -8.13],
            [10.56, -18.59, -2.07, 5.78],
            [3.69, -1.52, -9.24, -2.5],
            [6.93, -4.85, -1.74, 0.48],
            [-17.92, -1.84, 24.18, -0.13],
            [-5.11, 0.61, 0.27, 5.95],
        ],
        np.float32,
    ),
    threshold=-0.2,
    suspect=0.85,
    apart=0.34,
    apart_in_turns=0.5,
)
MFCC = Rule(
    half_life=2.5,
    within=0.55,
    between=0.0,
    weights=np.array(
        [
            [-6.64, 20.57, -2.94, -4.54],
            [11.18, -17.6, -2.43, 2.61],
            [13.33, -24.1, -3.91, 4.95],
            [-0.23, 21.47, -17.07, -14.62],
            [-4.82, 0.09, 9.43, 0.48],
            [-4.32, 0.2, 3.94, 4.83],
        ],
        np.float32,
    ),
    threshold=-1.2,
    suspect=0.45,
    apart=0.05,
    apart_in_turns=0.4,
)


def rule_for(front_end: FrontEnd) -> Rule:
    """The MFCC network's rule, or for any encoder the one that was fitted to CAM++."""
    return MFCC if isinstance(front_end, MfccFrontEnd) else NEURAL
