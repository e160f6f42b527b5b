"""Who speaks when: find each recording's voices, judge each on all its speech, and label them.

A name is earned in each recording by that voice's own speech, so a stranger who is wrongly taken
for a voice of another recording gains no name by it. Only voices without a name are linked.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from numbers import Integral
from typing import NamedTuple

import numpy as np

from speakerid.audio import Clip, MemoryClip, track_info
from speakerid.diarization.channels import crosstalk
from speakerid.diarization.rules import rule_for
from speakerid.diarization.segmentation import segment
from speakerid.diarization.turns import Diarization, LabelledTurn
from speakerid.diarization.voices import BRIDGE, Voice, Voices, find_voices, link
from speakerid.errors import AudioError, InputError
from speakerid.features.extraction import Source, blocks_of, mean_embedding
from speakerid.features.frontend import FrontEnd
from speakerid.parallel import Map, attempt, attempt_all, thread_map
from speakerid.recognition.results import Turn, Verdict
from speakerid.recognition.scoring import Scorer
from speakerid.recognition.sources import start_of
from speakerid.recognition.training import Progress, quiet
from speakerid.recognition.turns import add_turn
from speakerid.units import RATE, Floats

STAGE = "Finding the voices"
"""The stage that progress reports, in seconds of audio."""


class _Channel(NamedTuple):
    """A recording or one of its channels, its voices, and those that are not crosstalk."""

    source: Source
    found: Voices
    own: dict[int, Voice]


@dataclass(eq=False)
class _Person:
    """Who one or more voices are. The label is given at their first turn."""

    verdict: Verdict
    label: str | None = None


def turns(front_end: FrontEnd, scorer: Scorer, source: Source, closed_set: bool) -> list[Turn]:
    """The turns of a recording, in which strangers are not told apart."""
    found: list[Turn] = []
    for turn in diarize(front_end, scorer, [source], None, False, closed_set, quiet):
        add_turn(found, Turn(turn.start, turn.end, turn.speaker, turn.score), BRIDGE)
    return found


def diarize(
    front_end: FrontEnd,
    scorer: Scorer | None,
    sources: Sequence[Source],
    speakers: int | None,
    by_channel: bool,
    closed_set: bool,
    progress: Progress,
) -> Diarization:
    """The labelled turns of all the sources; ``Recognizer.diarize`` explains the arguments."""
    if speakers is not None and not (isinstance(speakers, Integral) and speakers > 0):
        raise InputError(f"The number of speakers is {speakers!r}: give a whole number from 1 up.")
    alone = len(sources) == 1
    read = partial(
        _read,
        front_end,
        speakers if alone and not by_channel else None,
        by_channel,
        _metering(sources, by_channel, progress),
        thread_map if alone else map,
    )
    result, recordings = Diarization(), []
    outcomes = map(read, sources) if alone else attempt_all(read, sources)
    for source, outcome in zip(sources, outcomes, strict=True):
        if isinstance(outcome, AudioError):
            result.failed.append((_place(source)[0], outcome))
        else:
            recordings.append(outcome)
    voices = [voice for channels in recordings for one in channels for voice in one.own.values()]
    people = dict(
        zip(voices, _people(front_end, scorer, voices, speakers, closed_set), strict=True)
    )
    taken = {name.casefold() for name in scorer.model.names} if scorer else set()
    labels = (label for n in count(1) if (label := f"Speaker {n}").casefold() not in taken)
    for channels in recordings:
        result += _labelled(channels, people, labels, clean=False)
        result.clean += _labelled(channels, people, labels, clean=True)
    return result


def _read(
    front_end: FrontEnd,
    speakers: int | None,
    by_channel: bool,
    metered: Callable[[Source], Source],
    workers: Map,
    source: Source,
) -> list[_Channel]:
    sources = _channels(source) if by_channel else [source]
    rule = rule_for(front_end)
    found = [find_voices(segment(front_end, metered(s), workers), rule, speakers) for s in sources]
    echoes = crosstalk(found) if by_channel else set()
    return [
        _Channel(one, voices, {n: v for n, v in voices.voices.items() if (at, n) not in echoes})
        for at, (one, voices) in enumerate(zip(sources, found, strict=True))
    ]


def _people(
    front_end: FrontEnd,
    scorer: Scorer | None,
    voices: list[Voice],
    speakers: int | None,
    closed_set: bool,
) -> list[_Person]:
    """The person of each voice."""

    def judged(groups: list[list[Voice]]) -> list[Verdict]:
        embeddings = [mean_embedding(voice.embedding for voice in group) for group in groups]
        return (
            scorer.judge(embeddings, closed_set) if scorer else [Verdict("unknown")] * len(groups)
        )

    rule = rule_for(front_end)
    groups = link(voices, rule, speakers) if speakers else [[voice] for voice in voices]
    people: dict[Voice, _Person] = {}
    for group, verdict in zip(groups, judged(groups), strict=True):
        people |= dict.fromkeys(group, _Person(verdict, verdict.speaker))
    if not speakers:
        for group in link([voice for voice in voices if not people[voice].label], rule):
            best = max((people[voice] for voice in group), key=lambda person: person.verdict.score)
            people |= dict.fromkeys(group, best)
    return [people[voice] for voice in voices]


def _labelled(
    channels: list[_Channel], people: dict[Voice, _Person], labels: Iterator[str], *, clean: bool
) -> list[LabelledTurn]:
    """One recording's turns or its clean stretches, in order of their starts."""
    stretches = sorted(
        (stretch, at)
        for at, channel in enumerate(channels)
        for stretch in (channel.found.clean if clean else channel.found.speech)
        if stretch.voice in channel.own
    )
    found: list[list[LabelledTurn]] = [[] for _ in channels]
    for (start, end, voice), at in stretches:
        source, person = channels[at].source, people[channels[at].own[voice]]
        person.label = person.label or next(labels)
        times = round(start + start_of(source), 3), round(end + start_of(source), 3)
        speaker, score = person.verdict.speaker, person.verdict.score
        turn = LabelledTurn(*times, speaker, score, person.label, *_place(source))
        add_turn(found[at], turn, 0 if clean else BRIDGE)
    return sorted((turn for own in found for turn in own), key=lambda turn: turn.start)


def _place(source: Source) -> tuple[str | None, int | None]:
    """A source's file and channel."""
    if isinstance(source, Clip):
        return source.path, source.channel
    return None, source.part.channel if isinstance(source, MemoryClip) else None


def _channels(source: Source) -> list[Source]:
    if not isinstance(source, Clip | MemoryClip):
        raise InputError("Samples are mixed before they are read: pass each channel on its own.")
    numbers = range(track_info(source).channels)
    if isinstance(source, Clip):
        return [replace(source, channel=number) for number in numbers]
    return [replace(source, part=replace(source.part, channel=number)) for number in numbers]


def _metering(
    sources: Sequence[Source], by_channel: bool, progress: Progress
) -> Callable[[Source], Source]:
    """Wraps a source, so that the seconds that any thread reads are reported as progress."""
    if progress is quiet:
        return lambda source: source
    lengths = [attempt(partial(_length, by_channel), source) for source in sources]
    total = None if None in lengths else round(sum(n for n in lengths if isinstance(n, float)))
    lock, samples = threading.Lock(), 0

    def metered(source: Source) -> Iterator[Floats]:
        nonlocal samples
        for block in blocks_of(source):
            with lock:
                samples += len(block)
                progress(STAGE, samples // RATE, total and max(total, samples // RATE))
            yield block

    return metered


def _length(by_channel: bool, source: Source) -> float | None:
    """The seconds that there are to read, as far as a header tells."""
    if not isinstance(source, Clip | MemoryClip):
        return None
    info, clip = track_info(source), source if isinstance(source, Clip) else source.part
    if info.seconds is None:
        return None
    seconds = min(info.seconds, clip.end or np.inf) - start_of(source)
    return float(max(seconds, 0) * (info.channels if by_channel else 1))
