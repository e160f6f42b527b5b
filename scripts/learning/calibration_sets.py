"""The speakers and channels that the calibration is fitted to, and those of the MFCC cohort.

No speaker is in both. Of ``voices/``, only half of ``phrase`` is used, since ``train/`` has no
people who all say the same.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from scripts.learning import sources
from scripts.learning.augment import Channel, random_channel, random_line
from scripts.learning.sets import SpeakerSet
from scripts.learning.sounds import chords
from speakerid.features.extraction import embed, embed_recording
from speakerid.features.frontend import FrontEnd
from speakerid.units import RATE, Floats

CHILD = 15
WEB_CLIPS, WORD_CLIPS = 6, 10
"""Speakers in ``train/`` with fewer clips than these go to the cohort."""
IN_CHANNEL = 16
"""Speakers who are heard through each shared channel."""


def plain_sets() -> dict[str, SpeakerSet]:
    """People at their own microphones."""
    learners, ages = list(sources.train("speechocean").items()), sources.ages()
    del learners[::3]
    readers, sayers = sources.fit_speakers(), sources.fit_speakers("voices/phrase")
    enrolment = sources.clips("librispeech/enroll", readers)
    return {
        "adults": _split({name: clips for name, clips in learners if ages[name] > CHILD}, 4),
        "children": _split({name: clips for name, clips in learners if ages[name] <= CHILD}, 4),
        "words": _split(sources.train("commands", WORD_CLIPS, 60), 5),
        "web": _split(sources.train("commonvoice", WEB_CLIPS, 80), 3),
        "phrase": SpeakerSet(
            *(sources.clips(f"voices/phrase/{p}", sayers) for p in ("enroll", "test"))
        ),
        "books": SpeakerSet(enrolment, sources.clips("librispeech/same-chapter", readers)),
        "other chapters": SpeakerSet(
            enrolment, sources.clips("librispeech/other-chapter", readers)
        ),
    }


def channel_sets(
    plain: dict[str, SpeakerSet], rng: Generator, count: int
) -> Iterator[tuple[str, SpeakerSet]]:
    """Some speakers of a plain set, which is named, all through one room or line."""
    rooms, noises = sources.rooms(), sources.noises()
    white = rng.standard_normal(10 * RATE, np.float32)
    for number in range(count):
        if number % 8 == 0:
            channel = Channel(room=rooms[rng.integers(len(rooms))], noise=white)
        elif number % 8 == 4:
            channel = Channel(band=(300, 3400, int(rng.integers(3, 9))))
        else:
            channel = (random_channel if number % 8 == 2 else random_line)(rng, rooms, noises)
        name = ("books", "web", "books", "adults", "books")[number % 5]
        yield (
            name,
            plain[name].only(rng.permutation(plain[name].names)[:IN_CHANNEL]).through(channel),
        )


def music_sets(
    plain: dict[str, SpeakerSet], rng: Generator, count: int
) -> Iterator[tuple[str, SpeakerSet]]:
    """As ``channel_sets``, all over one tune: the background in which voices are most alike."""
    for _ in range(count):
        some = plain["books"].only(rng.permutation(plain["books"].names)[:IN_CHANNEL])
        yield (
            "books",
            some.through(Channel(noise=chords(rng, 10 * RATE), noise_decibels=rng.uniform(7, 12))),
        )


def word_sets(
    plain: dict[str, SpeakerSet], rng: Generator, count: int
) -> Iterator[tuple[str, SpeakerSet]]:
    """As ``channel_sets``, but all speech comes in clips as short as words."""
    for name, one in channel_sets(plain, rng, count):
        enroll, test = (
            {n: [w for clip in own for w in _words(clip, rng)][:most] for n, own in part.items()}
            for part, most in ((one.enroll, rng.integers(10, 60)), (one.test, 6))
        )
        yield name, SpeakerSet(enroll, test)


def embedded(front_end: FrontEnd, audio: SpeakerSet, rng: Generator) -> SpeakerSet:
    """Recordings to enrol, and for each test clip its embedding and that of a short piece."""
    pieces = {n: [(clip, _piece(clip, rng)) for clip in clips] for n, clips in audio.test.items()}
    return SpeakerSet(audio.enroll, pieces).mapped(
        lambda clip: embed_recording(front_end, [clip]),
        lambda pair: [embed(front_end, [clip]) for clip in pair],
    )


def cohort_audio(rng: Generator, copies: int) -> Iterator[list[Floats]]:
    """For each speaker of the cohort, up to 5 s as recorded and then through random channels."""
    rooms, noises = sources.rooms(), sources.noises()
    kinds = (random_line if rng.random() < 0.65 else random_channel for _ in range(1500))
    channels = [kind(rng, rooms, noises) for kind in kinds]
    for talk in _cohort_talks():
        chosen = [Channel(), *(channels[at] for at in rng.integers(len(channels), size=copies - 1))]
        yield [channel(_piece(talk, rng, 5, 5)) for channel in chosen]


def worded_audio(rng: Generator) -> Iterator[tuple[Floats, list[Floats]]]:
    """For each speaker of the cohort, up to 5 s as recorded, and the same cut into words."""
    for talk in _cohort_talks():
        if len(talk) > 2 * RATE:
            piece = _piece(talk, rng, 5, 5)
            yield piece, _words(piece, rng)


def _cohort_talks() -> list[Floats]:
    talks = sources.background()
    for corpus, most in (("commonvoice", WEB_CLIPS), ("commands", WORD_CLIPS)):
        few = [clips for clips in sources.train(corpus).values() if 1 < len(clips) < most]
        talks += map(np.concatenate, few)
    for clips in list(sources.train("speechocean").values())[::3]:
        talks += (np.concatenate(clips[part::4]) for part in range(4))
    return talks


def _split(clips: dict[str, list[Floats]], tested: int) -> SpeakerSet:
    return SpeakerSet(
        {name: own[:-tested] for name, own in clips.items()},
        {name: own[-tested:] for name, own in clips.items()},
    )


def _words(clip: Floats, rng: Generator) -> list[Floats]:
    ends = np.cumsum(rng.uniform(0.35, 0.8, len(clip) * 3 // RATE + 1) * RATE).astype(int)
    return np.split(clip, ends[ends < len(clip)])[:-1]


def _piece(clip: Floats, rng: Generator, shortest: float = 0.4, longest: float = 1.6) -> Floats:
    length = int(rng.uniform(shortest, longest) * RATE)
    start = rng.integers(max(len(clip) - length, 0) + 1)
    return clip[start : start + length]
