"""A span of a file's sound track, cut at the exact sample."""

import logging
import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

from speakerid.audio.blocks import convert
from speakerid.audio.clock import TOLERANCE, keep_time
from speakerid.audio.files import Clip
from speakerid.audio.tracks import RUN_UP, Track, chosen
from speakerid.errors import AudioError
from speakerid.files import stamp
from speakerid.units import RATE, Floats

_BATCH = 1 << 16
"""Samples gathered before NumPy sees them: a codec's own frames are too short to be worth it."""

_SLACK = 1.0
"""Seconds by which a span may run past the end without a word, as rounded labels do."""

_FAR = 30.0
"""A file stays open after a span that starts later than this, in case the next is in it too.

To seek in MP3, M4A or WebM takes an index whose cost grows with the file, and making it again for
each span would make many spans quadratic. Each thread keeps one file at most.
"""

_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

_kept = threading.local()


def decode_span(clip: Clip, data: bytes | BinaryIO | None) -> Iterator[Floats]:
    """A clip as 16 kHz mono blocks; `data` stands in for its file. What is missing is logged."""
    start, end = clip.start or 0.0, clip.end or math.inf
    key = None
    if start > _FAR and data is None:  # A forked child would share the read position.
        key = os.getpid(), clip.path, clip.track, stamp(clip.path)
    kept_key, track = vars(_kept).pop("file", (None, None))
    if key is None or key != kept_key:
        track = Track(clip.path, data, clip.track)
    found = track.seek(start) if start > 2 * RUN_UP else (0.0, track.frames())
    if found is None:
        track = Track(clip.path, data, clip.track)
    time, frames = found or (0.0, track.frames())
    cutter = _Cutter(start, end, clip.channel, time)
    timed = keep_time(frames, time, track.origin, track.seconds or math.inf, cutter.note_drop)
    pieces = cutter.cut(timed)
    for rate, run in groupby(pieces, key=lambda piece: piece[0]):
        yield from convert((samples for _, samples in run), rate)
    losses = list(_losses(clip, track, cutter))
    if key and found:
        _kept.file = key, track
    else:
        track.container.close()
    if start and cutter.time <= start:
        raise AudioError(f"It ends before {start:g} s; give an earlier start.")
    for loss in losses:
        logging.getLogger(__name__).warning("%s %s", clip.path, loss)


@dataclass
class _Cutter:
    """Cuts a span out of frames that begin at `time`, which then follows the reading."""

    start: float
    end: float
    channel: int | None
    time: float
    dropouts: float = 0.0
    dropped: float = 0.0

    def note_drop(self, seconds: float) -> None:
        self.dropped += seconds

    def cut(self, timed: Iterable[av.AudioFrame | float]) -> Iterator[tuple[int, NDArray[Any]]]:
        """Batches of (rate, samples). Joined files can change their form midway."""
        for form, group in groupby(timed, key=_form):
            run: Iterator[Any] = group
            rate = form[0] if form else RATE
            position = round(self.time * rate)
            first, last = (round(min(edge, 1e12) * rate) for edge in (self.start, self.end))
            batches = map(self._channel, _batches(run, last - position)) if form else _silence(run)
            for batch in batches:
                if len(wanted := batch[max(first - position, 0) : max(last - position, 0)]):
                    self.dropouts += 0 if form or not self.time else len(wanted) / rate
                    yield rate, wanted
                position += len(batch)
                if position >= last:
                    self.time = self.end
                    return
            self.time = position / rate

    def _channel(self, frame: av.AudioFrame) -> NDArray[Any]:
        """The chosen channel, or all of them for `convert` to mix."""
        samples = _samples(frame)
        if self.channel is None:
            return samples
        return samples[:, chosen("channel", self.channel, samples.shape[1])]


def _losses(clip: Clip, track: Track, cutter: _Cutter) -> Iterator[str]:
    """What of the file, or of the span that was asked for, has not been read."""
    if clip.track is None and track.choices > 1:
        yield (
            f"has {track.choices} sound tracks, and only track {track.number} is read: "
            "choose another with --track."
        )
    if (lost := max(cutter.dropouts, track.undecoded)) > 2 * TOLERANCE:
        yield f"lacks {lost:.1f} s of audio, in dropouts or damaged parts."
    if cutter.dropped > 2 * TOLERANCE:
        yield f"has more sound than its clock has room for: {cutter.dropped:.1f} s are left out."
    if cutter.time < cutter.end and (share := track.unread_share()):
        yield (
            f"is damaged, or several files joined: the {share:.0%} of it after "
            f"{cutter.time:.1f} s cannot be read."
        )
    elif cutter.time < cutter.end and track.is_cut_short(cutter.time):
        yield f"is cut short or damaged: nothing after {cutter.time:.1f} s can be read."
    elif clip.end and clip.end > cutter.time + _SLACK:
        yield f"ends at {cutter.time:.1f} s, so the span up to {clip.end:g} s is cut there."


def _form(piece: av.AudioFrame | float) -> tuple[int, str, av.AudioLayout] | None:
    return (
        None if isinstance(piece, float) else (piece.sample_rate, piece.format.name, piece.layout)
    )


def _silence(gaps: Iterable[float]) -> Iterator[Floats]:
    """Zeros that take no memory, however long the gap."""
    return (np.broadcast_to(np.float32(0), round(seconds * RATE)) for seconds in gaps)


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
    # From eight channels up, PyAV 15 lists planes that do not exist.
    planes: Sequence[Any] = frame.planes[: frame.layout.nb_channels]
    if frame.format.is_planar:
        samples = np.stack([np.frombuffer(plane, kind, frame.samples) for plane in planes]).T
    else:
        count = frame.samples * frame.layout.nb_channels
        samples = np.frombuffer(planes[0], kind, count).reshape(frame.samples, -1)
    return samples / 2.0**63 if kind == "i8" else samples
