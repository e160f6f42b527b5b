"""What diarization answers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from speakerid.errors import AudioError


@dataclass(frozen=True, slots=True)
class LabelledTurn:
    """A stretch of one voice, in seconds.

    ``label`` is the name, or "Speaker 1", "Speaker 2"... for voices whose ``speaker`` is None.
    ``file`` is None for audio from memory, and ``channel`` for channels that were mixed.
    """

    start: float
    end: float
    speaker: str | None
    score: float
    label: str
    file: str | None = None
    channel: int | None = None


class Diarization(list[LabelledTurn]):
    """The turns, file by file and in order of time.

    ``clean`` are the stretches that surely hold one voice, which are fit to enrol. ``failed`` are
    the files that could not be read, with the reason.
    """

    def __init__(self) -> None:
        self.clean: list[LabelledTurn] = []
        self.failed: list[tuple[str | None, AudioError]] = []


def talking_time(turns: Iterable[LabelledTurn]) -> dict[str, dict[str | None, float]]:
    """Each label's seconds in each file. Whoever talks longest comes first."""
    seconds: dict[str, dict[str | None, float]] = defaultdict(dict)
    for turn in turns:
        own = seconds[turn.label]
        own[turn.file] = round(own.get(turn.file, 0) + turn.end - turn.start, 3)
    return dict(sorted(seconds.items(), key=lambda item: -sum(item[1].values())))
