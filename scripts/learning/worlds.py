"""ClipEmbedding vectors of the learnable speakers in many rooms, to fit the acceptance test to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

from scripts.learning import sources
from scripts.learning.augment import Channel, random_channel
from speakerid.features.extraction import SPAN, WINDOW, extract, unit
from speakerid.features.frontend import FrontEnd
from speakerid.units import RATE, STEPS_PER_SECOND, Floats

SPEEDS = (0.9, 1.1)
WORDS, WORD_SECONDS = 30, (0.35, 1.2)


@dataclass(frozen=True)
class World:
    """Everyone heard through one channel. Worlds of one ``cast`` have the same voices.

    A probe is a whole clip or a short piece of it; ``later`` marks those of another chapter.
    ``words`` are each speaker's enrolment again, as short clips: their vectors and total seconds.
    """

    name: str
    cast: int
    windows: list[Floats]
    words: list[tuple[Floats, float]]
    probes: Floats
    owners: NDArray[np.intp]
    seconds: Floats
    later: NDArray[np.bool_]
    whole: NDArray[np.bool_]


def worlds(front_end: FrontEnd, rng: Generator, casts: int, random: int) -> Iterator[World]:
    """For each cast: as recorded, in a measured room, by telephone, and in random channels.

    Past the first cast every speaker is sped up or slowed down, which makes new close pairs.
    """
    parts = [sources.fit_clips(part) for part in ("enroll", "same-chapter", "other-chapter")]
    rooms, noises = sources.rooms(), sources.noises()
    white = rng.standard_normal(10 * RATE, np.float32)
    for cast in range(casts):
        speeds = {name: rng.uniform(*SPEEDS) if cast else 1.0 for name in parts[0]}
        clips = [
            [[soxr.resample(clip, RATE * speed, RATE) for clip in part[name]] for part in parts]
            for name, speed in speeds.items()
        ]
        channels = [
            ("original", Channel()),
            ("room", Channel(room=rooms[(2 * cast + cast // 3) % len(rooms)], noise=white)),
            ("band", Channel(band=(300, 3400, int(rng.integers(3, 9))))),
            *(("random", random_channel(rng, rooms, noises)) for _ in range(random)),
        ]
        for name, channel in channels:
            yield _world(front_end, rng, name, cast, channel, clips)


def with_long_probes(world: World) -> World:
    """The world with, for each speaker, probes that join two and all of their whole clips."""
    groups = [
        np.flatnonzero(world.whole & (world.owners == owner) & (world.later == later))[:count]
        for owner in range(len(world.windows))
        for later in (False, True)
        for count in (2, None)
    ]
    groups = [group for group in groups if len(group) > 1]
    firsts = [group[0] for group in groups]
    joined = unit(np.array([world.seconds[group] @ world.probes[group] for group in groups]))
    return replace(
        world,
        probes=np.concatenate([world.probes, joined]),
        owners=np.append(world.owners, world.owners[firsts]),
        seconds=np.append(world.seconds, [world.seconds[group].sum() for group in groups]),
        later=np.append(world.later, world.later[firsts]),
        whole=np.append(world.whole, np.zeros(len(groups), bool)),
    )


def background_vectors(front_end: FrontEnd, rng: Generator, copies: int, steps: int) -> Floats:
    """Each background speaker through random channels, shape (speakers, copies, columns)."""
    rooms, noises = sources.rooms(), sources.noises()
    vectors = []
    for clip in sources.background():
        windows = []
        for copy in range(copies):
            channel = random_channel(rng, rooms, noises) if copy else Channel()
            rows = _speech(front_end, channel(clip))
            windows.append(_piece(rng, rows if len(rows) else _speech(front_end, clip), steps))
        vectors.append(front_end.embed(windows))
    return np.array(vectors)


def _world(
    front_end: FrontEnd,
    rng: Generator,
    name: str,
    cast: int,
    channel: Channel,
    clips: list[list[list[Floats]]],
) -> World:
    windows, words, probes, facts = [], [], [], []
    word_seconds = np.exp(rng.uniform(*np.log(WORD_SECONDS)))
    for owner, (enrolment, same, other) in enumerate(clips):
        heard = [channel(clip) for clip in enrolment]
        said = _words(front_end, rng, np.concatenate(heard), word_seconds, WORDS)
        words.append((front_end.embed(said), sum(map(len, said)) / STEPS_PER_SECOND))
        rows = np.concatenate([_speech(front_end, clip) for clip in heard])
        starts = range(0, max(1, len(rows) - WINDOW + 1), WINDOW)
        windows.append(front_end.embed([rows[start : start + WINDOW] for start in starts]))
        for index, clip in enumerate(map(channel, same + other)):
            if len(rows := _speech(front_end, clip)) >= 2:
                short = round(np.exp(rng.uniform(np.log(2), np.log(WINDOW))))
                pieces = [_piece(rng, rows, SPAN), _piece(rng, rows, short)]
                pieces += _words(front_end, rng, clip, word_seconds, int(index < len(same)))
                probes += pieces
                facts += [(owner, len(p), index >= len(same), p is pieces[0]) for p in pieces]
    owners, steps, later, whole = np.array(facts).T
    seconds = (steps / STEPS_PER_SECOND).astype(np.float32)
    return World(
        name, cast, windows, words, front_end.embed(probes), owners, seconds, later > 0, whole > 0
    )


def _words(
    front_end: FrontEnd, rng: Generator, samples: Floats, seconds: float, count: int
) -> list[Floats]:
    """The speech in this many short cuts, which fade in and out as words said alone do."""
    length = min(int(seconds * RATE), len(samples))
    fade = signal.windows.tukey(length, 0.6).astype(np.float32)
    starts = rng.integers(len(samples) - length + 1, size=count)
    cuts = (_speech(front_end, samples[start : start + length] * fade) for start in starts)
    return [rows for rows in cuts if len(rows) >= 2]


def _speech(front_end: FrontEnd, samples: Floats) -> Floats:
    return np.concatenate([steps.rows[steps.speech] for steps in extract(front_end, [samples])])


def _piece(rng: Generator, rows: Floats, steps: int) -> Floats:
    start = rng.integers(max(0, len(rows) - steps) + 1)
    return rows[start : start + steps]
