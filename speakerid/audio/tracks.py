"""One sound track of an open file: choosing it, seeking in it and decoding its frames."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any, BinaryIO

import av
from av.format import Flags
from av.stream import Disposition

from speakerid.audio.clock import TOLERANCE
from speakerid.audio.containers import open_container
from speakerid.errors import AudioError

RUN_UP = 1.0
"""Seconds decoded ahead of a span, because a lossy frame depends on those before it."""

_UNDECODABLE = "Its audio is damaged or in an unsupported encoding; convert it to 16-bit WAV."
_EXACT_LENGTH = {"aiff", "caf", "flac", "matroska", "mov"}
"""Formats that store their length. FFmpeg estimates that of the others."""


class Track:
    """The sound track of this number, or the one that a player would choose.

    `origin` is the timestamp at which a player shows zero. Of the frames last asked for,
    `undecoded` seconds were damaged, and `broke_off` says if damage ended them.
    """

    def __init__(self, path: str, data: bytes | BinaryIO | None, number: int | None) -> None:
        self.container, self.lacks_bytes = open_container(path, data)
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
        self.origin = (self.container.start_time or 0) / av.time_base
        self.seconds = max(self.container.duration or 0, 0) / av.time_base or None
        self.undecoded, self.broke_off = 0.0, False
        self._seekable: bool | None = None
        for other in self.container.streams:
            # This spares reading a film's picture. PyAV 15, the last for macOS 13, cannot.
            if other.index != self.stream.index and hasattr(other, "discard"):
                other.discard = av.stream.Discard.all

    def frames(self) -> Iterator[av.AudioFrame]:
        """What can be decoded from here on. Damage is an error only if nothing else is there."""
        damage: av.FFmpegError | None = None
        found = False
        self.undecoded, self.broke_off = 0.0, False
        try:
            for packet in self.container.demux(self.stream):
                try:
                    for frame in packet.decode():
                        found = True
                        yield frame
                except av.FFmpegError as error:
                    damage = error
                    self.undecoded += self._seconds_in(packet)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise AudioError(f"{error.strerror}; copy the file again.") from error
            damage, self.broke_off = error, True
        if damage and not found:
            raise AudioError(_UNDECODABLE) from damage

    def seek(self, start: float) -> tuple[float, Iterator[av.AudioFrame]] | None:
        """Frames from a little before `start`, with their time; None if that cannot be found."""
        codec, unit = self.stream.codec_context, self.stream.time_base
        # A compressed WAV file is placed by its stated bit rate, which drifts by seconds an hour.
        if not unit or (self._format == "wav" and not codec.name.startswith("pcm")):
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
        if self.lacks_bytes or self.broke_off:
            return True
        # An MP3 file starts late only if it has the tag that also holds its length.
        if not (self._format in _EXACT_LENGTH or (self._format == "mp3" and self.origin > 0)):
            return False
        if (count := self.stream.duration) and (unit := self.stream.time_base):
            promised = count * float(unit)
        else:
            promised = (self.seconds or 0) - self.origin if len(self.container.streams) == 1 else 0
        return promised - end > 5 * TOLERANCE

    def _prepare_seeking(self) -> bool:
        """Make times agree with a reading from the start, and say if each occurs only once."""
        first = next(self.frames(), None)
        if first and first.time is not None and abs(first.time - self.origin) <= TOLERANCE:
            self.origin = first.time
        if not self.container.format.flags & Flags.ts_discont.value:
            return True
        # Ogg and MPEG files can be joined end to end, each part with times from zero.
        stamps = (packet.pts for packet in self.container.demux(self.stream) if packet.pts)
        return all(earlier <= later for earlier, later in pairwise(stamps))

    def _seconds_in(self, packet: Any) -> float:
        """A parser hands on a whole damaged stretch as one packet, so its size counts too."""
        stated = float((packet.duration or 0) * (self.stream.time_base or 0))
        rate = self.stream.codec_context.bit_rate
        return max(stated, 8 * packet.size / rate if rate else 0)


def chosen(kind: str, number: int, count: int) -> int:
    """The number of a channel or track, if the file has that one."""
    if number >= count:
        choice = "leave the choice out" if count == 1 else f"choose from 0 to {count - 1}"
        raise AudioError(f"It has no {kind} {number}, as they count from 0; {choice}.")
    return number
