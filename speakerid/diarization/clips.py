"""Cutting a voice's stretches out of a recording."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from speakerid.diarization.turns import LabelledTurn
from speakerid.diarization.voices import Stretch
from speakerid.units import RATE, Floats

AnyStretch = TypeVar("AnyStretch", Stretch, LabelledTurn)

GAP = 0.25
"""Seconds of silence after each stretch."""

_FADE = RATE // 100


def excerpts(
    blocks: Iterable[Floats], stretches: Iterable[AnyStretch], start: float = 0.0
) -> Iterator[tuple[AnyStretch, Floats]]:
    """The samples of each stretch, block by block, faded at its ends and followed by a ``GAP``.

    ``blocks`` are the recording from ``start`` seconds on. The stretches must not overlap.
    """
    pending = deque(sorted(stretches, key=lambda stretch: stretch.start))
    position = round(start * RATE)
    for block in blocks:
        stop = position + len(block)
        while pending and (first := round(pending[0].start * RATE)) < stop:
            last = round(pending[0].end * RATE)
            places = np.arange(max(first, position), min(last, stop))
            gains = np.minimum(np.minimum(places - first, last - places) / _FADE, 1)
            yield pending[0], block[places - position] * gains.astype(np.float32)
            if last > stop:
                break
            yield pending.popleft(), np.zeros(round(GAP * RATE), np.float32)
        if not pending:
            return
        position = stop


def joined(blocks: Iterable[Floats], stretches: Iterable[AnyStretch]) -> Iterator[Floats]:
    """The stretches of a whole recording, end to end."""
    return (samples for _, samples in excerpts(blocks, stretches))
