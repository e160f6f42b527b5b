"""Online speaker tracking: where the current turn began, and whose it is.

Two windows are scored. The turn so far gives the verdict, and is embedded again only when it has
grown by a good part. The last moment watches for a change of speaker: its log odds against the
turn's speaker are summed in Page's CUSUM test, which first withholds the name and then cuts the
turn. While the last moment clearly agrees, it is embedded less often too.
"""

from collections import deque
from dataclasses import replace
from itertools import islice

from speakerid.features.extraction import Steps, embed_windows
from speakerid.features.frontend import FrontEnd
from speakerid.recognition.results import Verdict
from speakerid.recognition.scoring import Scorer, unscored
from speakerid.units import STEPS_PER_SECOND

RECENT = 6
"""Steps of speech in the last moment."""
LONGEST = 30
"""The most steps of the current turn that a decision rests on."""
PAUSE = 4
"""Steps without speech that end a turn."""
SETTLING = 10
"""Steps of a turn in which a voice without a name is "too_short", and not yet a stranger."""
GROWTH, NAMED_GROWTH = 0.3, 0.6
"""The share of a turn that is new when it is embedded again, without a name and with one."""
CALM, CALM_HOP = 1.0, 3
"""While the turn's speaker leads by these log odds, the last moment is scored at this hop."""
STRANGER = -1.75
"""The log odds of "a stranger" in the CUSUM test, below 0 since members score low in a moment."""
MOST_DOUBT = 4.0
"""The most that one step adds to the sum: an odd moment must not end a turn."""
DOUBT, CHANGE = 2.0, 6.0
"""The sums from which the last moment gives the verdict, and from which the turn is cut."""

_NO_SPEECH = Verdict("no_speech")


class _Scored:
    """A window's verdict, and the log odds of each candidate and of a stranger, who is None."""

    def __init__(self, front_end: FrontEnd, scorer: Scorer, window: Steps) -> None:
        embeddings = embed_windows(front_end, [window])
        ranking = scorer.rank(embeddings, leniency=front_end.live_leniency)
        (self.verdict,) = scorer.verdicts(ranking, [window.size / STEPS_PER_SECOND], False)
        self.odds: dict[int | None, float] = {None: STRANGER}
        self.odds.update(zip(ranking.labels[0].tolist(), ranking.odds[0].tolist(), strict=True))

    def lead_of(self, turn: "_Scored", hold: float) -> float:
        """How far the turn's likeliest speaker is ahead of everyone else in this window."""
        others = self.odds | {None: STRANGER - hold * bool(turn.verdict)}
        own = others.pop(max(turn.odds, key=turn.odds.__getitem__), -float("inf"))
        return max(own - max(others.values()), -MOST_DOUBT)


class Tracker:
    """Follows the current turn of one stream."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._scorer: Scorer | None = None
        self._steps: deque[Steps] = deque(maxlen=LONGEST)
        self._quiet = PAUSE
        self._waited: int
        self._hop: int
        self._forget()

    def push(self, speech: Steps, scorer: Scorer | None) -> Verdict:
        """The verdict after one more step, given the speech that it added, which may be none."""
        self._quiet = 0 if speech.size else self._quiet + 1
        if self._quiet == PAUSE:
            self._steps.clear()
        if self._quiet == PAUSE or scorer is not self._scorer:
            self._scorer = scorer
            self._forget()
        if speech.size:
            self._steps.extend(speech.take(slice(n, n + 1)) for n in range(speech.size))
            self._waited += speech.size
            seconds = len(self._steps) / STEPS_PER_SECOND
            if (verdict := unscored(seconds)) is not None:
                self._verdict = verdict
            elif scorer is None:
                self._verdict = Verdict("unknown", speech_seconds=seconds)
            elif self._waited >= self._hop:
                self._verdict = self._judge(scorer)
        return self._verdict

    def _forget(self) -> None:
        """Drop what was concluded from the turn's speech."""
        self._verdict = _NO_SPEECH
        self._turn: _Scored | None = None
        self._doubt = 0.0
        self._hop = 0
        # Steps of speech since any window was scored, since the turn was, and since doubt began.
        self._waited = self._grown = self._doubted = 0

    def _judge(self, scorer: Scorer) -> Verdict:
        new, self._waited = self._waited, 0
        self._grown += new
        recent, lead = None, 0.0
        if self._turn and len(self._steps) > RECENT:
            recent = self._score(scorer, RECENT)
            lead = recent.lead_of(self._turn, self._front_end.live_hold)
            self._test_for_change(lead, new)
        if self._turn is None or self._outgrown(self._turn):
            self._turn, self._grown = self._score(scorer, len(self._steps)), 0
        verdict = self._turn.verdict
        if verdict and recent and self._doubt > DOUBT:
            verdict = recent.verdict
        settled = bool(verdict) or len(self._steps) >= SETTLING
        self._hop = CALM_HOP if settled and lead >= CALM and not self._doubt else 1
        return verdict if settled else replace(verdict, status="too_short")

    def _test_for_change(self, lead: float, new: int) -> None:
        """Add the last moment to the CUSUM test, and cut the turn if that shows another speaker."""
        self._doubt = max(0.0, self._doubt - lead * min(new, 2))
        self._doubted = self._doubted + new if self._doubt else 0
        if self._doubt > CHANGE:
            # A window shows a new voice only once that voice fills about half of it.
            while len(self._steps) > max(RECENT, self._doubted + RECENT // 2):
                self._steps.popleft()
            self._forget()

    def _outgrown(self, turn: _Scored) -> bool:
        """Whether to embed the turn again. Speech in doubt is not added to a named turn."""
        if turn.verdict:
            return not self._doubt and self._grown >= NAMED_GROWTH * len(self._steps)
        return self._grown >= GROWTH * len(self._steps)

    def _score(self, scorer: Scorer, length: int) -> _Scored:
        window = Steps.join(islice(self._steps, len(self._steps) - length, None))
        return _Scored(self._front_end, scorer, window)
