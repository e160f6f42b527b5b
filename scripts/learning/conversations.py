"""Conversations made of single people's clips, with their true turns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from speakerid.units import RATE, Floats

People = Mapping[str, Sequence[Floats]]
Span = tuple[float, float, str]

PAUSES = (0.1, 0.5)


class Conversation(NamedTuple):
    """Samples, and the start, end and speaker of each turn."""

    samples: Floats
    turns: list[Span]


def choose(people: People, count: int, rng: Generator) -> dict[str, Sequence[Floats]]:
    """So many of those people who have any clips."""
    names = [name for name, clips in people.items() if clips]
    return {str(name): people[name] for name in rng.choice(names, count, replace=False)}


def some(clips: Sequence[Floats], count: int, rng: Generator) -> list[Floats]:
    """So many of the clips, or all if there are fewer."""
    return [clips[index] for index in rng.permutation(len(clips))[:count]]


def converse(people: People, rng: Generator, pauses: tuple[float, float] = PAUSES) -> Conversation:
    """All the clips in shuffled order, each followed by a pause of a length in this range."""
    said = [(name, clip) for name, clips in people.items() for clip in clips]
    parts, turns, position = [], [], 0
    for index in rng.permutation(len(said)):
        name, clip = said[index]
        parts += [clip, np.zeros(round(rng.uniform(*pauses) * RATE), np.float32)]
        turns.append((position / RATE, (position + len(clip)) / RATE, name))
        position += len(clip) + len(parts[-1])
    return Conversation(np.concatenate(parts), turns)


def levelled(clip: Floats) -> Floats:
    """The clip at one loudness, as people around one microphone roughly are."""
    return clip * np.float32(0.05 / (clip.std() + 1e-6))


def hasty(clip: Floats, rng: Generator) -> Floats:
    """The clip without its silent ends, and cut off after 0.8 to 5 s."""
    loud = np.flatnonzero(np.abs(clip) >= 0.15 * np.abs(clip).max())
    return clip[loud[0] : loud[-1] + 1][: round(rng.uniform(0.8, 5) * RATE)]
