"""Who speaks when in a recording. Unlike a live stream, it may look at what follows.

Each stretch of speech is scored in a short window around it. The best path through those scores,
with a price on every change of speaker, gives the turns. Each turn is then judged as a whole, as
``identify`` would judge it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from speakerid.blas import serial_blas
from speakerid.features.extraction import SPAN, Steps, embed_windows, extract, mean_embedding
from speakerid.features.frontend import FrontEnd
from speakerid.recognition.changes import changes, evidence
from speakerid.recognition.results import Turn
from speakerid.recognition.scoring import Scorer
from speakerid.units import STEPS_PER_SECOND, Floats

REACH = 5
"""Steps of speech on each side of the point that a window scores."""
PASSAGE = 600
"""Steps of speech that are decoded together, which keeps memory flat."""
CHANGE = 20.0
"""The price of a change of speaker, in log odds summed over steps. A pause lowers it."""
BRIDGE = 1.0
"""The longest pause inside a turn, in seconds."""

_PAUSE_DISCOUNT = 3.0

Places = NDArray[np.intp]


@serial_blas()
def turns(
    front_end: FrontEnd, scorer: Scorer, blocks: Iterable[Floats], closed_set: bool
) -> list[Turn]:
    """The turns of a recording, in order."""
    found: list[Turn] = []
    for rows, places in _segments(front_end, scorer, blocks, closed_set):
        spans = np.array_split(np.arange(rows.size), max(1, round(rows.size / SPAN)))
        whole = mean_embedding(embed_windows(front_end, [rows.take(span) for span in spans]))
        (verdict,) = scorer.judge([whole], closed_set)
        if not verdict.candidates:
            continue
        pauses = np.flatnonzero(np.diff(places) - 1 > BRIDGE * STEPS_PER_SECOND) + 1
        for run in np.split(places, pauses):
            start, end = int(run[0]) / STEPS_PER_SECOND, int(run[-1] + 1) / STEPS_PER_SECOND
            _append(found, Turn(start, end, verdict.speaker, verdict.score))
    return found


def _append(found: list[Turn], turn: Turn) -> None:
    """Add a turn, or lengthen the last one if the same person goes on."""
    last = found[-1] if found else None
    if last and last.speaker == turn.speaker and turn.start - last.end <= BRIDGE:
        lengths = last.end - last.start, turn.end - turn.start
        score = float(np.average([last.score, turn.score], weights=lengths))
        found[-1] = replace(last, end=turn.end, score=round(score, 6))
    else:
        found.append(turn)


def _segments(
    front_end: FrontEnd, scorer: Scorer, blocks: Iterable[Floats], closed_set: bool
) -> Iterator[tuple[Steps, Places]]:
    """The rows of each turn's speech, and the steps at which they lie."""

    def cut(rows: Steps, places: Places) -> list[tuple[Steps, Places]]:
        cuts = _changes(front_end, scorer, rows, places, closed_set)
        return [(rows.take(part), places[part]) for part in np.split(np.arange(rows.size), cuts)]

    held: list[tuple[Steps, Places]] = []
    position = count = 0
    for steps in extract(front_end, blocks):
        if steps.speech.any():
            held.append((steps.take(steps.speech), position + np.flatnonzero(steps.speech)))
            count += held[-1][0].size
        position += len(steps.speech)
        if count >= PASSAGE:
            *done, (rows, places) = cut(
                Steps.join(r for r, _ in held), np.concatenate([p for _, p in held])
            )
            yield from done
            # The last turn may go on, so its end is decoded again with what follows.
            keep = rows.size if rows.size < PASSAGE // 4 else PASSAGE // 8
            if keep < rows.size:
                yield rows.take(slice(-keep)), places[:-keep]
            held, count = [(rows.take(slice(-keep, None)), places[-keep:])], keep
    if held:
        yield from cut(Steps.join(r for r, _ in held), np.concatenate([p for _, p in held]))


def _changes(
    front_end: FrontEnd, scorer: Scorer, rows: Steps, places: Places, closed_set: bool
) -> list[int]:
    """The rows at which another person begins to speak."""
    hop = front_end.refresh
    middles = np.minimum(np.arange(0, rows.size, hop) + hop // 2, rows.size - 1)
    windows = [rows.take(slice(max(0, middle - REACH), middle + REACH + 1)) for middle in middles]
    ranking = scorer.rank(embed_windows(front_end, windows))
    gains = evidence(ranking, len(scorer.model.speakers), closed_set).repeat(hop, axis=0)
    pauses = np.diff(places, prepend=places[0] - 1) - 1
    prices = CHANGE / (1 + np.minimum(pauses / STEPS_PER_SECOND, BRIDGE) * _PAUSE_DISCOUNT)
    return changes(gains[: rows.size], prices)
