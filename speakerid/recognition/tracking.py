"""Online speaker tracking: where the current turn began, and whose it is."""

from collections import deque

from speakerid.blas import serial_blas
from speakerid.features.extraction import Steps, embed_windows
from speakerid.features.frontend import FrontEnd
from speakerid.recognition.changes import BestPath, evidence
from speakerid.recognition.results import Verdict
from speakerid.recognition.scoring import Ranking, Scorer, unscored
from speakerid.units import STEPS_PER_SECOND

RECENT = 6
"""Steps of speech in the window that watches for a change of speaker."""
LONGEST = 30
"""The most steps of the current turn that a decision rests on."""
PAUSE = 4
"""Steps without speech that end a turn."""
CHANGE = 6.0
"""The price of a change of speaker, in log odds summed over steps."""
DOUBT = 0.5
"""Log odds by which the last moment may speak against the turn's speaker, who is still named."""
SETTLING = 1.0
"""Seconds of a turn in which a voice without a name is "too_short", and not yet a stranger."""

_NO_SPEECH = Verdict("no_speech")


class Tracker:
    """Follows the current turn of one stream, and judges it as ``identify`` would."""

    def __init__(self, front_end: FrontEnd) -> None:
        self.front_end = front_end
        self._scorer: Scorer | None = None
        self._turn: deque[Steps] = deque(maxlen=LONGEST)
        self._path: BestPath | None = None
        self._quiet = PAUSE
        self._waited = 0
        self._verdict = _NO_SPEECH

    def push(self, speech: Steps, scorer: Scorer | None) -> Verdict:
        """The verdict after one more step, given the speech that it added, which may be none."""
        if scorer is not self._scorer:
            self._scorer, self._path, self._verdict = scorer, None, _NO_SPEECH
        self._quiet = 0 if speech.size else self._quiet + 1
        if speech.size:
            self._turn.extend(speech.take(slice(n, n + 1)) for n in range(speech.size))
            self._verdict = self._judge()
        if self._quiet == PAUSE:
            self._turn.clear()
            self._path, self._verdict = None, _NO_SPEECH
        return self._verdict

    def _judge(self) -> Verdict:
        seconds = len(self._turn) / STEPS_PER_SECOND
        if (verdict := unscored(seconds)) is not None:
            return verdict
        if self._scorer is None:
            return Verdict("unknown", speech_seconds=seconds)
        self._waited += 1
        if self._path is not None and self._waited < self.front_end.refresh:
            return self._verdict
        self._waited = 0
        verdict = self._follow(self._scorer)
        if not verdict and verdict.speech_seconds < SETTLING:
            return Verdict(
                "too_short", None, verdict.score, verdict.speech_seconds, verdict.candidates
            )
        return verdict

    @serial_blas()
    def _follow(self, scorer: Scorer) -> Verdict:
        """Score the turn and its last moment, and cut the turn where another speaker began."""
        hop, speakers = self.front_end.refresh, len(scorer.model.speakers)
        rows = Steps.join(self._turn)
        recent = max(RECENT, 3 * hop)
        windows = [rows.take(slice(-recent, None)), rows] if rows.size > recent else [rows]
        seconds = [window.size / STEPS_PER_SECOND for window in windows]
        ranking = scorer.rank(embed_windows(self.front_end, windows))
        path = self._path = self._path or BestPath(speakers)
        gains = evidence(ranking, speakers)[0]
        began = path.extend(hop * gains, CHANGE)
        # A window shows a new voice only once that voice fills about half of it.
        length = (path.steps - began) * hop + recent // 2
        changed = began > 0 and length < rows.size
        while changed and len(self._turn) > length:
            self._turn.popleft()
        row = 0 if changed else len(windows) - 1
        if ranking.odds[row, 0] >= 0 and gains[ranking.labels[row, 0]] < -DOUBT:
            row = 0
        chosen = Ranking(ranking.labels[row, None], ranking.odds[row, None])
        return scorer.verdicts(chosen, [seconds[row]], False)[0]
