"""Recordings on disk."""

import wave
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from speakerid.errors import AudioError, InputError
from speakerid.files import create_private
from speakerid.units import RATE, Floats

MAX_HOURS = 37
"""A WAV header counts up to 4 GiB."""


@contextmanager
def wav_writer(path: Path) -> Iterator[Callable[[Floats], None]]:
    """A function that appends to a new 16-bit WAV file, which only its owner can read.

    The file is complete after every block, so a killed process loses nothing.
    """
    if path.exists() and (path.stat().st_size or not path.is_file()):
        raise InputError(
            f"{path} exists, and a recording never replaces a file: choose a new name."
        )
    path.unlink(missing_ok=True)
    with create_private(path) as file, wave.open(file, "wb") as wav:
        wav.setparams((1, 2, RATE, 0, "NONE", ""))

        def write(samples: Floats) -> None:
            if wav.tell() + len(samples) > MAX_HOURS * 3600 * RATE:
                raise AudioError(f"{path} is full after {MAX_HOURS} hours: start another file.")
            scaled = np.clip(np.rint(samples * 32768), -32768, 32767)
            wav.writeframes(scaled.astype(np.int16).tobytes())
            file.flush()

        yield write
