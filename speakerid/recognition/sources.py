"""Turning paths, clips, bytes, open files and samples into a ``Source`` of 16 kHz blocks."""

import os
from collections.abc import Iterable, Iterator, Set, ValuesView
from dataclasses import replace
from io import BytesIO
from numbers import Real
from typing import Any, BinaryIO, TypeAlias, TypeGuard, cast

from numpy.typing import ArrayLike, NDArray

from speakerid.audio import Clip, MemoryClip, convert, find_audio
from speakerid.audio.blocks import limit
from speakerid.errors import InputError
from speakerid.features.extraction import Source
from speakerid.units import RATE, Floats

StrPath: TypeAlias = str | os.PathLike[str]
Encoded: TypeAlias = bytes | bytearray | memoryview | BinaryIO | MemoryClip
Audio: TypeAlias = StrPath | Clip | Encoded | NDArray[Any] | tuple[NDArray[Any], float]
"""A file or a part of one; a file's bytes, or an open binary file, which is read from its start;
samples, whose rate is given apart; or samples with their rate."""


def to_source(
    audio: Audio, rate: float | None = None, start: float | None = None, end: float | None = None
) -> Source:
    """One piece of audio, cut to the span from ``start`` to ``end`` in seconds."""
    if isinstance(audio, Clip):
        return _cut(audio, start, end)
    if isinstance(audio, str | os.PathLike):
        return Clip(os.fspath(audio), start, end)
    if _is_encoded(audio):
        memory = _in_memory(audio)
        return replace(memory, part=_cut(memory.part, start, end))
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
    """``to_source`` for many pieces, where a folder means all audio below it and lists may nest."""
    for audio in pieces:
        if isinstance(audio, str | os.PathLike):
            if not (paths := find_audio(os.fspath(audio))):
                raise InputError(f"The folder {os.fspath(audio)} holds no audio: choose another.")
            yield from (Clip(path, start, end) for path in paths)
        elif _is_collection(audio):
            yield from to_sources(audio, rate, start, end)
        else:
            yield to_source(cast(Audio, audio), rate, start, end)


def start_of(source: Source) -> float:
    """The time in its file at which a source begins, in seconds."""
    clip = source.part if isinstance(source, MemoryClip) else source
    return (clip.start or 0.0) if isinstance(clip, Clip) else 0.0


def _cut(clip: Clip, start: float | None, end: float | None) -> Clip:
    start, end = clip.start if start is None else start, clip.end if end is None else end
    return replace(clip, path=os.fspath(clip.path), start=start, end=end)


def _is_encoded(audio: object) -> TypeGuard[Encoded]:
    return isinstance(audio, bytes | bytearray | memoryview | MemoryClip) or hasattr(audio, "read")


def _in_memory(audio: Encoded) -> MemoryClip:
    if isinstance(audio, MemoryClip):
        return audio
    if isinstance(audio, bytes | bytearray | memoryview):
        return MemoryClip(bytes(audio))
    if isinstance(audio, BytesIO):
        return MemoryClip(audio.getvalue())  # No copy, and no position for threads to share.
    if getattr(audio, "closed", False) or not isinstance(audio.read(0), bytes):
        raise InputError("An audio file must be open for reading bytes: open it with mode 'rb'.")
    name = getattr(audio, "name", None)
    data = audio if hasattr(audio, "seekable") and audio.seekable() else audio.read()
    return MemoryClip(data, Clip(name)) if isinstance(name, str) else MemoryClip(data)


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
        return isinstance(audio, Iterator | Set | ValuesView) and not _is_encoded(audio)
    return not (audio and isinstance(audio[0], Real)) and not _is_pair(audio)
