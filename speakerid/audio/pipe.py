"""16-bit samples from a pipe, passed on as they arrive, and the ends of the utterances in them."""

import math
import re
import struct
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase

import numpy as np
from numpy.typing import NDArray

from speakerid.audio.blocks import convert
from speakerid.errors import AudioError
from speakerid.units import Floats

STALL = 0.5
"""Seconds that the pipe has to stay empty to end an utterance."""
JITTER = 0.25
"""Seconds by which a recorder's next block may be early or late."""

_WAIT = 0.05
"""A read that takes this long has waited for the writer, and so shows when the bytes came."""
_MOST_BYTES = 160_000
_PCM_TAGS = (0x0001, 0xFFFE)
_PLACEHOLDER = 0x7F00_0000
"""A size from here up, like 0, is what a writer gives when it does not know the length."""
_WAV = re.compile(rb"RIFF....WAVE", re.DOTALL)
_WAV_OR_ITS_START = re.compile(rb"RIFF....WAVE|RI(FF.{0,7}|F)?\Z", re.DOTALL)
ENCODED_FILE = re.compile(
    rb"fLaC|OggS|ID3[\2-\4]\0|....ftyp|\x1aE\xdf\xa3|NIST_1A|#!AMR|FORM....AIF|R(F64|IFX)",
    re.DOTALL,
)
"""How common audio files begin. Their bytes, taken for samples, would pass as nobody speaking."""


@dataclass(frozen=True)
class _PcmFormat:
    """``size`` is the bytes of samples, and ``trailer`` those of any tags that follow them."""

    rate: float
    channels: int = 1
    size: float = math.inf
    trailer: int = 0


def read_pipe(pipe: BufferedIOBase, rate: float) -> Iterator[Floats]:
    """Raw little-endian mono at `rate`, or WAV files end to end. An empty block ends an utterance.

    Each WAV file is an utterance, at its own rate and channels. Where no header gives the length,
    a writer that stops for a while ends one too. Nothing is dropped: a slow reader makes the
    writer wait.
    """
    return _Reader(pipe, rate).blocks()


class _Reader:
    def __init__(self, pipe: BufferedIOBase, rate: float) -> None:
        self._pipe, self._held, self._paused = pipe, b"", False
        # The earliest and the latest time at which the audio since the last wait would have ended
        # if it had been played. The first bytes came at some time while this program started.
        self._due = time.monotonic() - np.array([time.process_time(), 0])
        self._peek(12)
        if ENCODED_FILE.match(self._held):
            raise AudioError(
                "The piped audio is an encoded file: pipe raw 16-bit mono samples, "
                "or give the file to 'speakerid identify --timeline'."
            )
        self._has_headers = bool(_WAV.match(self._held))
        self._format = self._header() if self._has_headers else _PcmFormat(rate)
        convert((), self._format.rate)  # Refuses a rate that is out of range.

    def blocks(self) -> Iterator[Floats]:
        while True:
            yield from convert(self._samples(self._format.size), self._format.rate)
            yield np.empty(0, np.float32)
            if self._format.trailer:
                deque(self._bytes(self._format.trailer, 1), maxlen=0)
            if _WAV.match(start := self._peek(12)):
                self._format = self._header()
            elif len(start) < 12:
                return
            else:
                self._format = _PcmFormat(self._format.rate, self._format.channels)

    def _samples(self, size: float) -> Iterator[NDArray[np.int16]]:
        channels = self._format.channels
        for data in self._bytes(size, 2 * channels):
            samples = np.frombuffer(data, "<i2").reshape(-1, channels)
            self._due += len(samples) / self._format.rate
            yield samples

    def _bytes(self, size: float, frame: int) -> Iterator[bytes]:
        """Whole frames, until ``size`` bytes, the next header, a pause or the end of the pipe."""
        while True:
            found = _WAV_OR_ITS_START.search(self._held) if self._has_headers else None
            end = int(min(found.start() if found else len(self._held), size))
            whole = end - end % frame
            data, done = self._held[:whole], end == size or (found and len(found[0]) == 12)
            self._held, size = self._held[end if done else whole :], size - whole
            yield data
            if done:
                return
            if not self._read():
                yield self._take(len(self._held) // frame * frame)
                return
            if self._paused and size == math.inf:
                return

    def _read(self) -> bool:
        """Wait for more bytes, and note whether the writer had paused. False at the end."""
        asked = time.monotonic()
        arrived = self._pipe.read1(_MOST_BYTES)
        now = time.monotonic()
        # A recorder that writes long blocks leaves the pipe empty too, but it keeps time.
        on_time = self._due[0] - JITTER <= now <= self._due[1] + JITTER
        self._paused = now - asked >= STALL and not on_time
        if now - asked >= _WAIT:
            self._due[:] = now
        self._held += arrived
        return bool(arrived)

    def _peek(self, count: int) -> bytes:
        while len(self._held) < count and self._read():
            pass
        return self._held[:count]

    def _take(self, count: int) -> bytes:
        taken = self._peek(count)
        self._held = self._held[count:]
        return taken

    def _header(self) -> _PcmFormat:
        """Read a WAV file up to its first sample."""
        (whole,) = struct.unpack("<4xI4x", self._take(12))
        found, used = None, 4
        while len(header := self._take(8)) == 8:
            name, size = struct.unpack("<4sI", header)
            if name == b"data" and found:
                if not 0 < size < _PLACEHOLDER:
                    return _PcmFormat(*found)
                trailer = whole - used - 8 - size if whole < _PLACEHOLDER else 0
                return _PcmFormat(*found, size, max(trailer, 0))
            if size > _MOST_BYTES:
                break
            body = self._take(size + size % 2)
            used += 8 + len(body)
            if name == b"fmt " and len(body) >= 16:
                tag, channels, rate, bits = struct.unpack_from("<HHI6xH", body)
                found = (rate, channels) if tag in _PCM_TAGS and bits == 16 and channels else None
        raise AudioError("The piped WAV is not 16-bit audio: pipe raw 16-bit mono samples instead.")
