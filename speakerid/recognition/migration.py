"""The header and tensors of an earlier format version, as those of the current one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speakerid.features.extraction import ACOUSTICS
from speakerid.recognition.calibration import CALIBRATIONS
from speakerid.recognition.speaker import ROWS, spread

Parts = tuple[dict[str, Any], dict[str, NDArray[Any]]]

_VOICE_1 = "b46a6ef238c604633808f535bf536c58b50e17731e470b072b7491d3deea5fdf"


def from_version_1(header: dict[str, Any], tensors: dict[str, NDArray[Any]]) -> Parts:
    """Version 1 pooled a speaker's embeddings, so each speaker becomes one recording."""
    speakers, features = header["speakers"], header["settings"]["features"]
    counts = [speaker["vectors"] for speaker in speakers]
    renamed = {
        name.replace("recordings.", "fingerprints.").replace("vectors", "embeddings"): tensor
        for name, tensor in tensors.items()
    }
    added: dict[str, NDArray[Any]] = {
        "acoustics": np.zeros((len(speakers), ACOUSTICS), np.float32),
        "sessions": np.zeros(len(renamed.get("embeddings", ())), np.int8),
        "rows": np.array([spread(count, ROWS) for count in counts], np.int32),
    }
    changed = {
        "front_end": dict(header["front_end"])
        | ({"sha256": _VOICE_1} if features == "mfcc" else {}),
        "calibration": CALIBRATIONS[features]._asdict(),
        # A lower threshold was fitted to another rule, and would name strangers under this one.
        "shift": max(header["shift"], 0.0),
        "shrinkage": 0.0,
        # C and gamma were chosen among ties. As if tuned on one speaker, the next change tunes.
        "tuning": header["tuning"] and header["tuning"] | {"speakers": 1},
        "speakers": [
            {
                "name": speaker["name"],
                "recordings": [
                    {
                        "clip": None,
                        "speech_seconds": speaker["speech_seconds"],
                        "embeddings": speaker["vectors"],
                        "fingerprints": speaker["recordings"],
                    }
                ],
            }
            for speaker in speakers
        ],
    }
    return header | changed, renamed | added
