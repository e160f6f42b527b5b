"""What the recognizer answers."""

from dataclasses import dataclass, field
from typing import Literal

from speakerid.audio import Clip
from speakerid.errors import SpeakerIdError

Status = Literal["identified", "unknown", "no_speech", "too_short", "error"]


@dataclass(frozen=True, slots=True)
class Candidate:
    """A speaker and their score, from 0 to 1; a name is given from 0.5 up."""

    speaker: str
    score: float


@dataclass(frozen=True, slots=True)
class Verdict:
    """Who speaks. It is true if a name was given; ``candidates`` are the best few, best first.

    With ``several_voices`` it is about their blend, and ``message`` says what to use instead.
    """

    status: Status
    speaker: str | None = None
    score: float = 0.0
    speech_seconds: float = 0.0
    candidates: tuple[Candidate, ...] = ()
    message: str | None = None
    several_voices: bool = field(default=False, kw_only=True)

    def __bool__(self) -> bool:
        return self.status == "identified"


@dataclass(frozen=True, slots=True)
class Decision(Verdict):
    """A live verdict at ``time`` seconds into a stream; ``level`` is the step's, in dBFS."""

    time: float = 0.0
    level: float = 0.0


@dataclass(frozen=True, slots=True)
class Turn:
    """A stretch of one person's speech, in seconds. ``speaker`` is None for a stranger."""

    start: float
    end: float
    speaker: str | None
    score: float


@dataclass(frozen=True)
class Enrolment:
    """What enrolling did for one speaker.

    ``used`` clips added ``speech_seconds``. ``repeated`` clips were in the model already, and
    ``failed`` ones come with the reason; a clip is None if it was given as samples. ``nearest``
    is whom the speaker is most easily confused with. ``mixed`` clips held several voices, and come
    with the share of their speech that the dominant one has, which alone was taken.
    """

    speaker: str
    used: int
    speech_seconds: float
    repeated: tuple[Clip | None, ...]
    failed: tuple[tuple[Clip | None, SpeakerIdError], ...]
    nearest: str | None = None
    mixed: tuple[tuple[Clip | None, float], ...] = ()
