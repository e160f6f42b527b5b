"""What users pass as audio, as what the front ends read."""

import os
from collections.abc import Iterable, Iterator, Set, ValuesView
from numbers import Real
from typing import Any, TypeAlias, TypeGuard, cast

from numpy.typing import ArrayLike, NDArray

from speakerid.audio import Clip, convert, find_audio
from speakerid.audio.blocks import limit
from speakerid.errors import InputError
from speakerid.features.extraction import Source
from speakerid.units import RATE, Floats

StrPath: TypeAlias = str | os.PathLike[str]
Audio: TypeAlias = StrPath | Clip | NDArray[Any] | tuple[NDArray[Any], float]
"""A file, a span of one, samples (whose rate is given apart), or samples with their rate."""


def to_source(
    audio: Audio, rate: float | None = None, start: float | None = None, end: float | None = None
) -> Source:
    """One piece of audio, cut to the span from ``start`` to ``end`` in seconds."""
    if isinstance(audio, Clip):
        start, end = audio.start if start is None else start, audio.end if end is None else end
        return Clip(os.fspath(audio.path), start, end)
    if isinstance(audio, str | os.PathLike):
        return Clip(os.fspath(audio), start, end)
    if _is_pair(audio):
        audio, rate = audio
    if rate is None:
        raise InputError("Samples need their rate: pass rate=16_000, or whatever it is.")
    blocks = convert([cast(ArrayLike, audio)], rate)
    if start is None and end is None:
        return blocks
    Clip("The audio", start, end)  # Refuses a span that cannot be.
    return _after(limit(blocks, end), round(min((start or 0) * RATE, 1e18)))


def to_sources(
    pieces: Iterable[Audio | Iterable[Audio]],
    rate: float | None = None,
    start: float | None = None,
    end: float | None = None,
) -> Iterator[Source]:
    """The same for many, where a folder means all audio below it and collections are opened."""
    for audio in pieces:
        if isinstance(audio, str | os.PathLike):
            if not (paths := find_audio(os.fspath(audio))):
                raise InputError(f"The folder {os.fspath(audio)} holds no audio: choose another.")
            yield from (Clip(path, start, end) for path in paths)
        elif _is_collection(audio):
            yield from to_sources(audio, rate, start, end)
        else:
            yield to_source(cast(Audio, audio), rate, start, end)


def _after(blocks: Iterable[Floats], skipped: int) -> Iterator[Floats]:
    for block in blocks:
        yield block[skipped:]
        skipped = max(skipped - len(block), 0)


def _is_pair(audio: object) -> TypeGuard[tuple[NDArray[Any], float]]:
    match audio:
        case tuple([samples, Real()]):
            return not isinstance(samples, Real)
    return False


def _is_collection(audio: object) -> TypeGuard[Iterable[Audio]]:
    """Whether this holds pieces of audio, and not the samples of one."""
    if not isinstance(audio, list | tuple):
        return isinstance(audio, Iterator | Set | ValuesView)
    return not (audio and isinstance(audio[0], Real)) and not _is_pair(audio)
