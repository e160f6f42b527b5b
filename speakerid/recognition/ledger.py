"""Which audio has been enrolled, and for whom."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from speakerid.features.fingerprint import CONTOUR, Fingerprint
from speakerid.recognition.speaker import Speaker

_SAME_CONTOUR = 0.99
_SAME_SECONDS = 0.15
"""A copy may be this much longer or shorter: codecs pad."""
_PAGE = 60
"""Spans are filed under each stretch of this many seconds that they touch."""

_Owned = tuple[str, Fingerprint]


class Ledger:
    """Finds a clip among the enrolled ones: as a copy, re-encoded, or as part of one file."""

    def __init__(self, speakers: Iterable[Speaker]) -> None:
        self._by_digest: dict[int, str] = {}
        self._by_page: defaultdict[tuple[int, int], list[_Owned]] = defaultdict(list)
        self._by_length: defaultdict[int, _Contours] = defaultdict(_Contours)
        for speaker in speakers:
            for recording in speaker.recordings:
                for fingerprint in recording.fingerprints:
                    self.add(speaker.name, fingerprint)

    def add(self, name: str, clip: Fingerprint) -> None:
        """Note that the clip is this speaker's."""
        self._by_digest[clip.digest] = name
        for page in _pages(clip):
            self._by_page[page].append((name, clip))
        if clip.contour.any():
            self._by_length[int(clip.seconds / _SAME_SECONDS)].add(name, clip)

    def owner(self, clip: Fingerprint, overlap: float) -> str | None:
        """Who has this audio, or more than ``overlap`` seconds of the same stretch of its file."""
        return self._by_digest.get(clip.digest) or self._span(clip, overlap) or self._copy(clip)

    def _span(self, clip: Fingerprint, overlap: float) -> str | None:
        for page in _pages(clip):
            for name, other in self._by_page.get(page, ()):
                end = min(clip.start + clip.seconds, other.start + other.seconds)
                # The same span with other samples is of another file, which the hash took for it.
                same = (clip.start, clip.seconds) == (other.start, other.seconds)
                if not same and end - max(clip.start, other.start) > overlap:
                    return name
        return None

    def _copy(self, clip: Fingerprint) -> str | None:
        length = int(clip.seconds / _SAME_SECONDS)
        for near in (length, length - 1, length + 1):
            if near in self._by_length and (name := self._by_length[near].find(clip)):
                return name
        return None


class _Contours:
    """The contours of clips of about one length, as a matrix that grows."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._rows = np.empty((1, CONTOUR), np.float32)

    def add(self, name: str, clip: Fingerprint) -> None:
        if len(self._names) == len(self._rows):
            self._rows = np.concatenate([self._rows, self._rows])
        self._rows[len(self._names)] = clip.contour
        self._names.append(name)

    def find(self, clip: Fingerprint) -> str | None:
        likeness = self._rows[: len(self._names)] @ clip.contour.astype(np.float32)
        return self._names[likeness.argmax()] if likeness.max() > _SAME_CONTOUR else None


def _pages(clip: Fingerprint) -> list[tuple[int, int]]:
    first, last = int(clip.start // _PAGE), int((clip.start + clip.seconds) // _PAGE)
    return [(clip.file, page) for page in range(first, last + 1)] if clip.file else []
