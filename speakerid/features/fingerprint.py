"""Telling that two clips are the same audio, without keeping the audio or its path."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from speakerid.audio import Clip, track_info
from speakerid.units import RATE, STEP, Floats

CONTOUR = 32
"""Points in a loudness contour."""

_FRAME = STEP // 4
_LOW_PASS = np.ones(8, np.float32)  # What lies below 1 kHz survives a telephone and any codec.
_REACH = 1.7  # Standard deviations that span evenly loud sound.
# Short or plain contours, of single words say, are alike by chance.
_LEAST_FRAMES = 1.5 * RATE / _FRAME
_LEAST_MOVES = 10

_PROBES, _PROBE_BYTES = 128, 4096


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """Three ways to know a clip again.

    ``digest`` hashes its samples, and survives a lossless copy. ``contour`` is its loudness over
    time as a unit vector, and survives re-encoding; it is zero if too short or plain to tell.
    ``file`` hashes the file, channel and track that ``seconds`` from ``start`` were read from; it
    is 0 if there was no file.
    """

    digest: int
    contour: NDArray[np.float16]
    file: int
    start: float
    seconds: float


class Fingerprinter:
    """Takes the fingerprint of a clip as it streams by."""

    def __init__(self, clip: Clip | None) -> None:
        self._clip = clip
        self._hash = hashlib.sha256()
        self._samples = 0
        self._levels = [np.empty(0, np.float32)]

    def add(self, samples: Floats) -> Floats:
        """Note a block, and hand it on. All but the last hold a whole number of steps."""
        self._hash.update(np.ascontiguousarray(samples).data)
        self._samples += len(samples)
        whole = samples[: len(samples) - len(samples) % _FRAME]
        low = (whole.reshape(-1, len(_LOW_PASS)) @ _LOW_PASS).reshape(-1, _FRAME // len(_LOW_PASS))
        self._levels.append(np.sqrt(np.vecdot(low, low)))
        return samples

    def finish(self) -> Fingerprint:
        """The fingerprint of all that was added."""
        file = _source_hash(self._clip) if self._clip else 0
        start = (self._clip.start if self._clip else None) or 0.0
        contour = _contour(np.concatenate(self._levels))
        return Fingerprint(_number(self._hash.digest()), contour, file, start, self._samples / RATE)


def _contour(levels: Floats) -> NDArray[np.float16]:
    """The levels around their centre of mass, which neither padding nor a codec's delay upsets."""
    if levels.any():
        area = np.concatenate([[0], np.cumsum(levels, dtype=float)])
        times = np.arange(len(area), dtype=float)
        centre = times[:-1] @ levels / area[-1]
        reach = _REACH * np.sqrt(np.square(times[:-1] - centre) @ levels / area[-1])
        edges = centre + 0.5 + reach * np.linspace(-1, 1, CONTOUR + 1)
        points = np.diff(np.interp(edges, times, area))
        moves = np.abs(np.diff(points))
        # Steady sound has many moves too, but they are rounding beside its level.
        lively = moves.sum() ** 2 > _LEAST_MOVES * (moves @ moves) and moves.sum() > points.mean()
        if lively and 2 * reach >= _LEAST_FRAMES:
            points -= points.mean()
            return np.asarray(points / np.sqrt(points @ points), np.float16)
    return np.zeros(CONTOUR, np.float16)


def _source_hash(clip: Clip) -> int:
    """A hash of a clip's file, channel and track.

    The file counts by its size and evenly spread pieces: reading all for each span is too slow.
    """
    path = Path(clip.path)
    if not path.is_file():
        return 0
    size = path.stat().st_size
    pieces = hashlib.sha256(b"%d " % size)
    with path.open("rb") as file:
        for place in range(0, size, max(size // _PROBES, _PROBE_BYTES)):
            file.seek(place)
            pieces.update(file.read(_PROBE_BYTES))
    if (clip.channel, clip.track) != (None, None):
        # To choose the only channel or the default track is to choose nothing.
        channels, _, is_default = track_info(clip)
        if clip.channel is not None and channels > 1:
            pieces.update(f" channel {clip.channel}".encode())
        if not is_default:
            pieces.update(f" track {clip.track}".encode())
    return _number(pieces.digest())


def _number(digest: bytes) -> int:
    return int.from_bytes(digest[:8], signed=True)
