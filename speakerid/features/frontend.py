"""What a front end is, and the table of those that exist."""

import logging
import os
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Protocol

from speakerid.units import Floats

FRONT_ENDS = {
    "mfcc": "speakerid.features.xvector:MfccFrontEnd",
    "neural": "speakerid.features.neural:NeuralFrontEnd",
}


class FeatureStream(Protocol):
    """The state of one stream. It looks only at audio that it has been given."""

    def push(self, samples: Floats, cepstra: Floats) -> Floats:
        """One row for each of n whole steps, from their samples and their 10 n MFCC frames."""


class FrontEnd(Protocol):
    """Turns windows of speech into embeddings that lie close together for one voice.

    One instance serves many threads, and can be pickled to serve other processes.
    """

    live_leniency: float
    """Log odds added in a live stream, trading the delay to a name against false accepts."""
    live_hold: float
    """Log odds granted to a named turn against a stranger, where short windows are unsteady."""

    def __init__(self, settings: Mapping[str, str], encoder: str | None) -> None:
        """Start from a model's stored settings (none for a new model) and the user's encoder."""

    @property
    def settings(self) -> Mapping[str, str]:
        """What a model must store to get the same embeddings again. No other kind has the same."""

    def start(self) -> FeatureStream:
        """Begin a stream."""

    def embed(self, windows: Sequence[Floats]) -> Floats:
        """A unit vector for each window, which is the rows of one or more steps of speech."""


def open_front_end(name: str, settings: Mapping[str, str], encoder: str | None) -> FrontEnd:
    """Import and build the front end that the table lists under this name."""
    kind: type[FrontEnd] = resolve_name(FRONT_ENDS[name])
    return kind(settings, encoder)


def new_front_end(name: str | None, encoder: str | None) -> tuple[str, FrontEnd]:
    """The name and the front end of a new model.

    If the user chose neither, it is the neural one where its encoder can be had, and else MFCC.
    """
    if name is not None or encoder is not None:
        name = name or "neural"
        return name, open_front_end(name, {}, encoder)
    from speakerid.features.encoders import VARIABLE, EncoderError

    try:
        return "neural", open_front_end("neural", {}, None)
    except EncoderError as error:
        logging.getLogger("speakerid").warning(
            "%s, so the weaker built-in MFCC front end is used: for the neural one, %s, "
            "and give a saved model 'speakerid train --features neural'.",
            error.cause,
            f"correct {VARIABLE}" if os.environ.get(VARIABLE) else f"go online or set {VARIABLE}",
        )
        return "mfcc", open_front_end("mfcc", {}, None)
