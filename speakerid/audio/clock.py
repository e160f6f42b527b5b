"""Placing decoded frames at their timestamps, from which a count of samples can drift.

A track may start after the picture, drop out, be stamped by a clock that runs fast or slow, or be
several files joined, each with times from zero.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise

import av

TOLERANCE = 0.1
"""Seconds by which the samples may be off. Codecs' delays and rounded timestamps stay below it."""

MOST_SILENCE = 12 * 3600.0
"""Seconds of gaps that are filled in one file: a damaged timestamp can ask for years."""


def keep_time(
    frames: Iterable[av.AudioFrame],
    time: float,
    origin: float,
    longest_gap: float,
    on_drop: Callable[[float], None],
) -> Iterator[av.AudioFrame | float]:
    """The frames, with the seconds of silence that belong between them.

    `time` is where the first frame is due, and `origin` is the timestamp of time zero. `on_drop`
    gets the seconds of each frame that is left out because its time has passed.
    """
    previous = -float("inf")
    spare = MOST_SILENCE
    stamped = ((frame, frame.time) for frame in frames)
    for (frame, stamp), (_, following) in pairwise(chain(stamped, [(None, None)])):
        assert frame is not None
        seconds = frame.samples / frame.sample_rate
        # One timestamp that the next does not bear out is damage.
        if stamp is not None and following is not None and 0 <= following - stamp < seconds + 1:
            late = stamp - origin - time
            restarts, previous = stamp <= previous, stamp
            if late > min(longest_gap, spare) or (late < -TOLERANCE and restarts):
                origin += late
            elif late > TOLERANCE:
                yield late
                time, spare = time + late, spare - late
            elif late < -TOLERANCE:
                on_drop(seconds)
                continue
        yield frame
        time += seconds
