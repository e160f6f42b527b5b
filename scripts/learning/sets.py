"""Sets of speakers with clips to enrol and clips to test, as audio and as embeddings."""

import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speakerid.blas import serial_blas
from speakerid.parallel import thread_map
from speakerid.units import Floats

Clips = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class SpeakerSet:
    """Each speaker's clips: samples at first, and after ``mapped`` whatever became of them."""

    enroll: Clips
    test: Clips

    @property
    def names(self) -> list[str]:
        """The speakers, sorted."""
        return sorted(self.enroll)

    def only(self, names: Iterable[str]) -> "SpeakerSet":
        """The set of these speakers."""
        chosen = list(names)
        return SpeakerSet(*({n: part[n] for n in chosen} for part in (self.enroll, self.test)))

    def through(self, channel: Callable[[Floats], Floats]) -> "SpeakerSet":
        """Every clip, enrolment included, heard through one channel."""
        return self.mapped(channel, channel)

    def mapped(self, enroll: Callable[[Any], Any], test: Callable[[Any], Any]) -> "SpeakerSet":
        """The results of one function on the clips to enrol, and of another on those to test."""
        return SpeakerSet(map_clips(enroll, self.enroll), map_clips(test, self.test))


@serial_blas()
def map_clips(work: Callable[[Any], Any], clips: Clips) -> dict[str, list[Any]]:
    """The work's result on every clip, on every core."""
    results = iter(list(thread_map(work, [clip for group in clips.values() for clip in group])))
    return {name: [next(results) for _ in group] for name, group in clips.items()}


def cached(path: Path | None, make: Callable[[], Any]) -> Any:
    """What ``make`` gives, kept at ``path`` so that a new term needs no embedding again."""
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    made = make()
    if path:
        path.write_bytes(pickle.dumps(made))
    return made
