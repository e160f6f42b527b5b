"""Speaker turns, built from a timeline's segments or from live decisions."""

from collections import deque
from collections.abc import MutableSequence
from dataclasses import replace
from typing import TypeVar

from speakerid.diarization.turns import LabelledTurn
from speakerid.recognition.results import Decision, Turn
from speakerid.units import STEPS_PER_SECOND

AnyTurn = TypeVar("AnyTurn", Turn, LabelledTurn)

PAUSE = 1.5
"""Seconds without their speaker that end a live turn."""

_SHORTEST = 4
"""Decisions in a row that make a turn. Fewer are the doubt between two speakers, or a cough."""
_SHORTEST_STRANGER = 12
"""The same for a stranger, since a member's first words are often too few to be sure of."""


def add_turn(turns: MutableSequence[AnyTurn], turn: AnyTurn, pause: float) -> bool:
    """Append a turn and return True, or join it to the last one if that goes on after ``pause``.

    The score of a joined turn is the mean of both, weighted by their lengths.
    """
    if not (turns and _continues(last := turns[-1], turn, pause)):
        turns.append(turn)
        return True
    share = (turn.end - turn.start) / (turn.end - turn.start + last.end - last.start)
    score = round(last.score + share * (turn.score - last.score), 6)
    turns[-1] = replace(last, end=turn.end, score=score)
    return False


def _continues(last: AnyTurn, turn: AnyTurn, pause: float) -> bool:
    """Every other field, such as a label, has to be equal too."""
    alike = replace(last, start=turn.start, end=turn.end, score=turn.score) == turn
    return alike and round(turn.start - last.end, 6) <= pause


class Conversation:
    """A stream's ``recent`` turns, and each speaker's ``seconds`` in all; None is a stranger."""

    def __init__(self, recent: int = 8) -> None:
        self.turns: deque[Turn] = deque(maxlen=recent)
        self.seconds: dict[str | None, float] = {}
        self._run: list[Turn] = []

    def add(self, decision: Decision) -> bool:
        """Count the next decision, and tell whether it opens a turn."""
        if decision.status not in ("identified", "unknown") or decision.message:
            self._run = []
            return False
        speaker, end = decision.speaker, decision.time
        step = Turn(round(end - 1 / STEPS_PER_SECOND, 6), end, speaker, decision.score)
        self._run = [*(past for past in self._run if past.speaker == speaker), step]
        opens = not (self.turns and _continues(self.turns[-1], step, PAUSE))
        if opens and len(self._run) < (_SHORTEST_STRANGER if speaker is None else _SHORTEST):
            return False
        counted = self._run[0].start if opens else self.turns[-1].end
        self.seconds[speaker] = self.seconds.get(speaker, 0) + end - counted
        for step in self._run:
            add_turn(self.turns, step, PAUSE)
        self._run = []
        return opens
