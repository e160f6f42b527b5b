"""Voice activity detection: which steps of a stream hold speech, by a small causal network.

It takes 13 MFCCs and the voicing of the last 1.7 s, with loudness only relative to the recent peak,
so gain does not matter. ``scripts/learning/vad.py`` learns the weights.
"""

import numpy as np
from numpy.typing import NDArray

from speakerid.features.convolution import Convolution, LayerShape
from speakerid.features.mfcc import COEFFICIENTS, FRAMES_PER_STEP
from speakerid.features.voicing import PITCH_BANDS, WINDOW, voicing
from speakerid.features.weights import Weights, load_weights
from speakerid.units import STEP, Floats

WEIGHTS = Weights("vad-2", "6de4109e4885c4e1fcdb8070a79a2bc4e10a0983bed9fdcfa998289679277aef")
LAYERS = (LayerShape(6, 2, 1), LayerShape(10, 5, 1), LayerShape(4, 1, 1), LayerShape(4, 1, 4))
COLUMNS = COEFFICIENTS + PITCH_BANDS
FRAMES_PER_WINDOW = FRAMES_PER_STEP * WINDOW // STEP
PEAK_FALL = 0.2
"""How much of the peak log energy is forgotten in a step."""
DEPTH = 12.0
"""How far below the peak log energy all levels count as one."""

# Speech begins at log odds above _PROBABLE, and then _LIKELY will do for a few steps: those of a
# word, or of a phrase after log odds above _SURE.
_SURE, _PROBABLE, _LIKELY = 2.0, 0.5, -1.0
_PHRASE, _WORD = 8, 2


class VAD:
    """The state of one stream. A flag depends only on its own step and those before."""

    def __init__(self) -> None:
        weights = load_weights(WEIGHTS)
        self._layers = [
            Convolution(shape, weights[f"weights{index}"], weights[f"bias{index}"])
            for index, shape in enumerate(LAYERS)
        ]
        self._readout, self._offset = weights["readout"], weights["offset"].item()
        self._peak = -np.inf
        self._held = 0

    def push(self, samples: Floats, cepstra: Floats) -> NDArray[np.bool_]:
        """One flag for each of n whole steps, from their samples and their 10 n MFCC frames."""
        flags = []
        for odds in self.log_odds(samples, cepstra):
            hold = _PHRASE if odds > _SURE else _WORD if odds > _PROBABLE else 0
            self._held = max(hold, self._held - 1)
            flags.append(self._held > 0 and odds > _LIKELY)
        return np.array(flags, bool)

    def log_odds(self, samples: Floats, cepstra: Floats) -> list[float]:
        """Advance the network by n steps, and give its log odds of speech in each."""
        if not len(cepstra):
            return []
        windows = samples.reshape(-1, WINDOW)
        rows = np.empty((len(cepstra), COLUMNS), np.float32)
        rows[:, :COEFFICIENTS] = cepstra
        rows[:, 0] = self._levels(cepstra[:, 0])
        rows[:, COEFFICIENTS:] = voicing(windows).repeat(FRAMES_PER_WINDOW, axis=0)
        for layer in self._layers:
            rows = layer.push(rows)
        return [total + self._offset for total in rows.dot(self._readout).tolist()]

    def _levels(self, energies: Floats) -> Floats:
        """Each frame's log energy, less the fading peak as it stands at the end of its step."""
        steps = energies.reshape(-1, FRAMES_PER_STEP)
        peaks = []
        for loudest in steps.max(axis=1).tolist():
            self._peak = max(self._peak - PEAK_FALL, loudest)
            peaks.append(self._peak)
        levels: Floats = np.maximum(steps - np.array(peaks, np.float32)[:, None], -DEPTH)
        return levels.ravel()
