"""One sound track of an open file: choosing it, seeking in it and decoding its frames."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, BinaryIO

import av
from av.format import Flags
from av.stream import Disposition

from speakerid.audio.clock import TOLERANCE
from speakerid.audio.containers import find_bytes, open_container
from speakerid.errors import AudioError
from speakerid.files import stamp

RUN_UP = 1.0
"""Seconds decoded ahead of a span, because a lossy frame depends on those before it."""

_UNDECODABLE = "Its audio is damaged or in an unsupported encoding; convert it to 16-bit WAV."
_EXACT_LENGTH = {"aiff", "au", "caf", "flac", "flv", "matroska", "mov", "tta", "wv"}
"""Formats that store their length. FFmpeg estimates that of the others."""
_COUNTED = {"aac", "flac", "loas", "ogg"}
"""Formats whose times FFmpeg counts at the first sample rate, also after that has changed."""
_SEEKABLE_CODECS: dict[str, str | tuple[str, ...]] = {
    "wav": "pcm",
    "ogg": ("vorbis", "opus", "libopus"),
    "rm": (),
}
"""With other codecs, these formats give times that are seconds off after a seek."""
_HEADERS = {"flac": b"fLaC\0\0\0\x22", "matroska": b"B\x86\x81\1B\xf7\x81\1", "ogg": b"OggS\0\2"}
"""Bytes of a file's header, which occur again only where another file was joined to it."""
_OGG_PAGE = 65_307
"""The most bytes of an Ogg page."""


class Track:
    """The sound track of this number, or the one that a player would choose.

    `origin` is the timestamp at which a player shows zero. Of the frames last asked for,
    `undecoded` seconds were damaged, and the last one ended near byte `position`.
    """

    def __init__(self, path: str, data: bytes | BinaryIO | None, number: int | None) -> None:
        self._source = path, data
        self.container, self._lacks_bytes = open_container(path, data)
        tracks = self.container.streams.audio
        if not tracks:
            raise AudioError("It has no sound track; give a file with audio in it.")
        # Phones add a spatial track that FFmpeg cannot decode.
        playable = [track for track in tracks if track.codec_context]
        default = max(playable or tracks, key=lambda one: Disposition.default in one.disposition)
        self.stream = default if number is None else tracks[chosen("track", number, len(tracks))]
        self.number, self.choices = tracks.index(self.stream), len(playable)
        self.is_default = self.stream is default
        if not self.stream.codec_context:
            raise AudioError(_UNDECODABLE)
        self.channels = self.stream.codec_context.layout.nb_channels
        self._format = self.container.format.name.partition(",")[0]
        self._discontinuous = self.container.format.flags & Flags.ts_discont.value
        self.origin = (self.container.start_time or 0) / av.time_base
        self.seconds = max(self.container.duration or 0, 0) / av.time_base or None
        self.undecoded, self.position, self._broke_off = 0.0, 0, False
        self._rate = self.stream.codec_context.sample_rate if self._format in _COUNTED else None
        self._seekable: bool | None = None
        for other in self.container.streams:
            # This spares reading a film's picture. PyAV 15, the last for macOS 13, cannot.
            if other.index != self.stream.index and hasattr(other, "discard"):
                other.discard = av.stream.Discard.all

    def frames(self) -> Iterator[av.AudioFrame]:
        """What can be decoded from here on. Damage is an error only if nothing else is there."""
        damage: av.FFmpegError | None = None
        found = False
        self.undecoded, self._broke_off = 0.0, False
        counted_wrongly = False
        try:
            for packet in self._packets():
                try:
                    for frame in packet.decode():
                        found = True
                        if counted_wrongly or (self._rate and frame.sample_rate != self._rate):
                            counted_wrongly, frame.pts = True, None
                        yield frame
                except av.FFmpegError as error:
                    damage = error
                    self.undecoded += self._seconds_in(packet)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise AudioError(f"{error.strerror}; copy the file again.") from error
            damage, self._broke_off = error, True
        if damage and not found:
            raise AudioError(_UNDECODABLE) from damage

    def seek(self, start: float) -> tuple[float, Iterator[av.AudioFrame]] | None:
        """Frames from a little before `start`, with their time; None if that cannot be found."""
        codec, unit = self.stream.codec_context, self.stream.time_base
        if not unit or not codec.name.startswith(_SEEKABLE_CODECS.get(self._format, "")):
            return None
        try:
            if self._seekable is None:
                self._seekable = self._prepare_seeking()
            if not self._seekable:
                return None
            target = (self.origin + start - RUN_UP) / float(unit)
            self.container.seek(int(target), stream=self.stream)
            frames = self.frames()
            first = next(frames, None)
        except (av.FFmpegError, OverflowError, AudioError):
            return None
        if first is None or first.time is None or first.time - self.origin > start - RUN_UP / 2:
            return None
        return first.time - self.origin, chain([first], frames)

    def is_cut_short(self, end: float) -> bool:
        """Whether the file promises more than audio that ends at this time."""
        if self._lacks_bytes or self._broke_off:
            return True
        # An MP3 file starts late only if it has the tag that also holds its length.
        if not (self._format in _EXACT_LENGTH or (self._format == "mp3" and self.origin > 0)):
            return False
        if (count := self.stream.duration) and (unit := self.stream.time_base):
            promised = count * float(unit)
        else:
            promised = (self.seconds or 0) - self.origin if len(self.container.streams) == 1 else 0
        return promised - end > 5 * TOLERANCE

    def unread_share(self) -> float:
        """The share of a sound file's bytes after the last frame, if that is too much for tags."""
        size = self.container.size or 0
        slack = size / 10 + _OGG_PAGE
        alone = self.position and len(self.container.streams) == 1 and self._format != "wav"
        return 1 - self.position / size if alone and size - self.position > slack else 0

    def _packets(self) -> Iterator[Any]:
        """FFmpeg stops where a chained Ogg file changes its rate, channels or codec; we go on."""
        while True:
            try:
                for packet in self.container.demux(self.stream):
                    self.position = packet.pos + packet.size if packet.pos else self.position
                    yield packet
                return
            except av.FFmpegError:
                link = self._next_header() if self._format == "ogg" and self.position else None
                if link is None or link > self.position + 2 * _OGG_PAGE:
                    raise
                self.container.close()
                self.container, _ = open_container(*self._source, link)
                self.stream, self.position = self.container.streams.audio[0], 0

    def _next_header(self) -> int | None:
        return find_bytes(*self._source, _HEADERS[self._format], self.position)

    def is_joined(self) -> bool:
        """Whether this is several files end to end, each with times from zero. It reads all."""
        packets = self.container.demux(self.stream)
        if self._discontinuous:
            stamps = (packet.pts for packet in packets if packet.pts)
            return any(earlier > later for earlier, later in pairwise(stamps))
        self.position = next(packets).pos or 0
        return self._next_header() is not None

    def _prepare_seeking(self) -> bool:
        """Set `origin` as a reading from the start has it, and say if timestamps never repeat."""
        first = next(self.frames(), None)
        if first and first.time is not None and abs(first.time - self.origin) <= TOLERANCE:
            self.origin = first.time
        is_film = self._format == "matroska" and self.seconds and self.container.streams.video
        if not self._discontinuous and (is_film or self._format not in _HEADERS):
            return True
        path, data = self._source
        return not (
            _is_joined(path, self.number, stamp(path)) if data is None else self.is_joined()
        )

    def _seconds_in(self, packet: Any) -> float:
        """A parser hands on a whole damaged stretch as one packet, so its size counts too."""
        stated = float((packet.duration or 0) * (self.stream.time_base or 0))
        rate = self.stream.codec_context.bit_rate
        return max(stated, 8 * packet.size / rate if rate else 0)


@lru_cache(1024)
def _is_joined(path: str, number: int, _stamp: object) -> bool:
    """Remembered, or a list that takes its spans from files in turn would read all for each."""
    track = Track(path, None, number)
    with track.container:
        return track.is_joined()


def chosen(kind: str, number: int, count: int) -> int:
    """The number of a channel or track, if the file has that one."""
    if number >= count:
        choice = "leave the choice out" if count == 1 else f"choose from 0 to {count - 1}"
        raise AudioError(f"It has no {kind} {number}, as they count from 0; {choice}.")
    return number
