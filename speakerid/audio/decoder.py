"""A span of a file's sound track, cut at the exact sample."""

import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.stream import Discard, Disposition
from numpy.typing import NDArray

from speakerid.audio.blocks import convert
from speakerid.audio.containers import open_container
from speakerid.audio.files import Clip
from speakerid.errors import AudioError
from speakerid.units import Floats

_BATCH = 1 << 16
"""Samples gathered before NumPy sees them: a codec's own frames are too short to be worth it."""

_RUN_UP = 1.0
"""Seconds decoded ahead of a span, because a lossy frame depends on those before it."""

_FAR = 30.0
"""A file stays open after a span that starts later than this, in case the next is in it too.

To seek in MP3, M4A or WebM takes an index whose cost grows with the file, and making it again for
each span would make many spans quadratic. Each thread keeps one file at most.
"""

_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

_kept = threading.local()


class Track:
    """The sound track that a clip names, or the one that a player would choose, in an open file."""

    def __init__(self, clip: Clip, data: bytes | BinaryIO | None) -> None:
        self.container = open_container(clip.path, data)
        tracks = self.container.streams.audio
        if not tracks:
            raise AudioError("It has no sound track; give a file with audio in it.")
        default = next((one for one in tracks if one.disposition & Disposition.default), tracks[0])
        self.stream = (
            default if clip.track is None else tracks[_chosen("track", clip.track, len(tracks))]
        )
        self.is_default = self.stream is default
        self.channels = codec.layout.nb_channels if (codec := self.stream.codec_context) else 0
        stated = self.container.duration
        self.stated_seconds = stated / av.time_base if stated and stated > 0 else None
        for other in self.container.streams:
            if other.index != self.stream.index:
                other.discard = Discard.all
        self.origin: float | None = None

    def frames(self) -> Iterator[av.AudioFrame]:
        """What can be decoded from here on. Damage is an error only if nothing else is there."""
        damage: av.FFmpegError | None = None
        found = False
        try:
            for packet in self.container.demux(self.stream):
                try:
                    for frame in packet.decode():
                        found = True
                        yield frame
                except av.FFmpegError as error:
                    damage = error
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise AudioError(f"{error.strerror}; copy the file again.") from error
            damage = error
        if damage and not found:
            raise AudioError(
                "Its audio is damaged or in an unsupported encoding; convert it to 16-bit WAV."
            ) from damage

    def seek(self, start: float) -> tuple[float, Iterator[av.AudioFrame]] | None:
        """Frames from a little before `start`, with their time; None if that cannot be found."""
        # A compressed WAV file is placed by its stated bit rate, which drifts by seconds an hour.
        codec = self.stream.codec_context
        if not codec or (self.container.format.name == "wav" and not codec.name.startswith("pcm")):
            return None
        if self.origin is None:
            first = next(self.frames(), None)
            self.origin = first.time if first else None
        if self.origin is None or not self.stream.time_base:
            return None
        try:
            target = (self.origin + start - _RUN_UP) / float(self.stream.time_base)
            self.container.seek(int(target), stream=self.stream)
            frames = self.frames()
            first = next(frames, None)
        except (av.FFmpegError, OverflowError, AudioError):
            return None
        if first is None or first.time is None or first.time - self.origin > start - _RUN_UP / 2:
            return None
        return first.time - self.origin, chain([first], frames)


def decode_span(clip: Clip, data: bytes | BinaryIO | None) -> Iterator[Floats]:
    """A clip as 16 kHz mono blocks; `data` stands in for its file."""
    start, end = clip.start or 0.0, clip.end or math.inf
    key = _identity(clip) if start > _FAR and data is None else None
    kept_key, track = vars(_kept).pop("file", (None, None))
    if key is None or key != kept_key:
        track = Track(clip, data)
    found = track.seek(start) if start > 2 * _RUN_UP else (0.0, track.frames())
    if found is None:
        track = Track(clip, data)
    time, frames = found or (0.0, track.frames())
    empty = True
    for rate, run in groupby(_cut(frames, time, start, end), key=lambda batch: batch[0]):
        empty = False
        yield from convert((_channel(samples, clip.channel) for _, samples in run), rate)
    if key and found:
        _kept.file = key, track
    else:
        track.container.close()
    if empty and start:
        raise AudioError(f"It ends before {start:g} s; give an earlier start.")


def _chosen(kind: str, number: int, count: int) -> int:
    if number >= count:
        choice = "leave the choice out" if count == 1 else f"choose from 0 to {count - 1}"
        raise AudioError(f"It has no {kind} {number}, as they count from 0; {choice}.")
    return number


def _channel(samples: NDArray[Any], number: int | None) -> NDArray[Any]:
    return samples if number is None else samples[:, _chosen("channel", number, samples.shape[1])]


def _identity(clip: Clip) -> tuple[object, ...] | None:
    """Differs once the file has changed, and in a forked child, which shares its read position."""
    try:
        status = Path(clip.path).stat()
    except (OSError, ValueError):
        return None
    return (
        os.getpid(),
        clip.track,
        clip.path,
        status.st_dev,
        status.st_ino,
        status.st_size,
        status.st_mtime_ns,
    )


def _cut(
    frames: Iterable[av.AudioFrame], time: float, start: float, end: float
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Batches of (rate, samples) within the span. Joined files can change their form midway."""
    for (rate, _, _), run in groupby(frames, key=_form):
        position = round(time * rate)
        first, last = (round(min(seconds, 1e12) * rate) for seconds in (start, end))
        for batch in _batches(run, last - position):
            if len(wanted := _samples(batch)[max(first - position, 0) : max(last - position, 0)]):
                yield rate, wanted
            position += batch.samples
            if position >= last:
                return
        time = position / rate


def _form(frame: av.AudioFrame) -> tuple[int, str, av.AudioLayout]:
    return frame.sample_rate, frame.format.name, frame.layout


def _batches(frames: Iterable[av.AudioFrame], needed: int) -> Iterator[av.AudioFrame]:
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # The queue refuses the gaps that real files' timestamps have.
        fifo.write(frame)
        if fifo.samples >= min(_BATCH, needed) and (batch := fifo.read()):
            needed -= batch.samples
            yield batch
    if batch := fifo.read():
        yield batch


def _samples(frame: av.AudioFrame) -> NDArray[Any]:
    """The frame as (samples, channels). PyAV's own conversion lacks 64-bit integers."""
    kind = _TYPES[frame.format.packed.name]
    planes: Sequence[Any] = frame.planes  # NumPy's types do not know them as buffers.
    if frame.format.is_planar:
        samples = np.stack([np.frombuffer(plane, kind, frame.samples) for plane in planes]).T
    else:
        count = frame.samples * frame.layout.nb_channels
        samples = np.frombuffer(planes[0], kind, count).reshape(frame.samples, -1)
    return samples / 2.0**63 if kind == "i8" else samples
