"""Audio files on disk or in memory, or parts of them, as 16 kHz mono blocks."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import BinaryIO, NamedTuple

import numpy as np

from speakerid.audio.blocks import limit
from speakerid.errors import AudioError, InputError
from speakerid.units import Floats


@dataclass(frozen=True)
class Clip:
    """A file, or the span of it from `start` to `end`, in seconds as a player shows them.

    `channel` and `track` count from 0. Without them, the channels of the file's default sound
    track are mixed.
    """

    path: str
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    track: int | None = None

    def __post_init__(self) -> None:
        start = self.start or 0.0
        if not 0 <= start < (math.inf if self.end is None else self.end):
            end = "the end" if self.end is None else f"{self.end:g} s"
            raise InputError(
                f"{self.path} has no span from {start:g} s to {end}: give a start of 0 or more "
                "and an end after it."
            )
        for kind, number in (("channel", self.channel), ("track", self.track)):
            if number is not None and not (isinstance(number, Integral) and number >= 0):
                raise InputError(f"{self.path} has no {kind} {number!r}: give a number from 0 up.")


@dataclass(frozen=True, eq=False)
class MemoryClip:
    """A file's bytes or an open, seekable file. Iterating over it decodes it.

    `part` says which part to read; its path only names the audio in messages.
    """

    data: bytes | BinaryIO = field(repr=False)
    part: Clip = field(default=Clip("the audio"))

    def __iter__(self) -> Iterator[Floats]:
        return _decode(self.part, self.data)


class TrackInfo(NamedTuple):
    """What a header says of a sound track. `seconds` is the whole file's, and can be wrong."""

    channels: int
    seconds: float | None
    is_default: bool


def decode(source: Clip | str | os.PathLike[str]) -> Iterator[Floats]:
    """The samples of a file or a clip, a few seconds at a time."""
    return _decode(_as_clip(source), None)


def read(source: Clip | str | os.PathLike[str], seconds: float | None = None) -> Floats:
    """The samples of `decode` in one array: all of them, or at most the first `seconds`."""
    return np.concatenate([np.empty(0, np.float32), *limit(decode(source), seconds)])


def track_info(source: Clip | MemoryClip | str | os.PathLike[str]) -> TrackInfo:
    """What the header says of a file's default sound track, or of the one that a clip names."""
    from speakerid.audio.tracks import Track

    clip, data = (
        (source.part, source.data) if isinstance(source, MemoryClip) else (_as_clip(source), None)
    )
    with _naming(clip):
        track = Track(clip.path, data, clip.track)
    with track.container:
        return TrackInfo(track.channels, track.seconds, track.is_default)


def _as_clip(source: Clip | str | os.PathLike[str]) -> Clip:
    return source if isinstance(source, Clip) else Clip(os.fspath(source))


def _decode(clip: Clip, data: bytes | BinaryIO | None) -> Iterator[Floats]:
    from speakerid.audio.decoder import decode_span

    with _naming(clip):
        yield from decode_span(clip, data)


@contextmanager
def _naming(clip: Clip) -> Iterator[None]:
    """Put the file's name before the reason that the decoder gives."""
    try:
        yield
    except AudioError as error:
        reason = str(error)
        raise AudioError(f"Cannot read {clip.path}: {reason[0].lower()}{reason[1:]}") from error
