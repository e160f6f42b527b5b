"""Adding samples to speakers: each recording once, and under one name."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from speakerid.audio import Clip
from speakerid.errors import AudioError, InputError, NoSpeechError, SpeakerIdError
from speakerid.features.extraction import Recording, Source, embed_recording
from speakerid.features.frontend import FrontEnd
from speakerid.names import clean_name
from speakerid.parallel import attempt_all
from speakerid.recognition.ledger import Ledger
from speakerid.recognition.model import MAX_SPEAKERS, Speaker, spread
from speakerid.recognition.results import Enrolment
from speakerid.recognition.scoring import LEAST_SPEECH
from speakerid.recognition.training import Progress

LEAST_ENROLMENT = 1.0
"""Seconds of speech that a new speaker needs in all."""
MOST_VECTORS = 192
"""Window vectors kept of a speaker. Past this they are thinned evenly."""

_REPEATED = 0.9

Heard = tuple[Clip | None, Recording | AudioError]


@dataclass
class _Intake:
    used: list[tuple[Clip | None, Recording]] = field(default_factory=list)
    repeated: list[Clip | None] = field(default_factory=list)
    failed: list[tuple[Clip | None, SpeakerIdError]] = field(default_factory=list)


def check_names(wanted: Iterable[str], existing: Iterable[str]) -> list[str]:
    """The names as stored. One that differs from another only by case is taken for a slip."""
    known = {name.casefold(): name for name in existing}
    names = [clean_name(name) for name in wanted]
    for name in names:
        if (other := known.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"{name!r} differs from the speaker {other!r} only by letter case: "
                f"use {other!r} for the same person, or a different name."
            )
    if len(known) > MAX_SPEAKERS:
        raise InputError(f"A model holds at most {MAX_SPEAKERS:,} speakers: split the team.")
    return names


def hear_all(
    front_end: FrontEnd, sources: Sequence[Source], progress: Progress
) -> Generator[Heard, None, None]:
    """Each source's clip, if it is one, with its sample or its error; in order, on every core."""
    samples = attempt_all(partial(embed_recording, front_end), sources)
    for done, (source, result) in enumerate(zip(sources, samples, strict=True), 1):
        progress("Reading", done, len(sources))
        yield source if isinstance(source, Clip) else None, result


def take_in(
    name: str, speaker: Speaker | None, heard: Iterable[Heard], ledger: Ledger
) -> tuple[Speaker | None, Enrolment]:
    """The speaker with the usable samples added (None if there were none), and the account."""
    intake = _Intake()
    for clip, sample in heard:
        _sort(name, clip, sample, ledger, intake)
    samples = [sample for _, sample in intake.used]
    seconds = round(sum(sample.speech_seconds for sample in samples), 1)
    if speaker is None and samples and seconds < LEAST_ENROLMENT:
        reason = f"{name!r} has only {seconds:g} s of speech: give at least {LEAST_ENROLMENT:g} s."
        intake.failed += [(clip, NoSpeechError(reason)) for clip, _ in intake.used]
        samples, seconds, intake.repeated = [], 0.0, []
    account = Enrolment(name, len(samples), seconds, tuple(intake.repeated), tuple(intake.failed))
    return (grown(name, speaker, samples) if samples else None), account


def grown(name: str, speaker: Speaker | None, samples: list[Recording]) -> Speaker:
    """A new or enrolled speaker with these samples, each of which holds speech."""
    parts = [sample.embeddings for sample in samples]
    recordings = tuple(sample.fingerprint for sample in samples)
    seconds = sum(sample.speech_seconds for sample in samples)
    if speaker is not None:
        parts.insert(0, speaker.vectors)
        recordings, seconds = speaker.recordings + recordings, speaker.speech_seconds + seconds
    vectors = np.concatenate(parts)
    kept = spread(len(vectors), min(len(vectors), MOST_VECTORS))
    return Speaker(name, vectors[kept], recordings, round(seconds, 1))


def _sort(
    name: str, clip: Clip | None, sample: Recording | AudioError, ledger: Ledger, intake: _Intake
) -> None:
    label = "The audio" if clip is None else clip.path
    if isinstance(sample, AudioError):
        intake.failed.append((clip, sample))
    elif sample.speech_seconds < LEAST_SPEECH:
        amount = "too little" if sample.speech_seconds else "no"
        reason = f"{label} holds {amount} speech: give a recording of {name!r} talking."
        intake.failed.append((clip, NoSpeechError(reason)))
    elif (
        owner := ledger.owner(sample.fingerprint, _REPEATED * sample.fingerprint.seconds)
    ) is None:
        ledger.add(name, sample.fingerprint)
        intake.used.append((clip, sample))
    elif owner == name:
        intake.repeated.append(clip)
    else:
        reason = (
            f"{label} is already enrolled as {owner!r}, so it cannot also be {name!r}: "
            f"give other audio, or remove {owner!r} first."
        )
        intake.failed.append((clip, InputError(reason)))
