"""Weights that ship with the package, which a saved model names together with their hash."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load

from speakerid.errors import ModelError
from speakerid.units import Floats

FOLDER = Path(__file__).parents[1] / "data"


class Weights(NamedTuple):
    """A file in ``FOLDER``. Once released it never changes: new weights get a new name."""

    name: str
    sha256: str


@cache
def load_weights(weights: Weights) -> Mapping[str, Floats]:
    """The tensors of a shipped file, as float32."""
    path = next((path for path in FOLDER.iterdir() if path.stem == weights.name), None)
    content = path.read_bytes() if path else b""
    if hashlib.sha256(content).hexdigest() != weights.sha256:
        raise ModelError(
            f"The model needs the weights {weights.name!r} with SHA-256 {weights.sha256[:12]}, "
            "which this installation does not have: reinstall or upgrade speakerid."
        )
    return {name: tensor.astype(np.float32) for name, tensor in load(content).items()}
