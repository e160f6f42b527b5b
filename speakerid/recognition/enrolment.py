"""Enrolment, top to bottom: read the audio, sort out what cannot be used, add the rest, train."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from speakerid.audio import Clip
from speakerid.errors import InputError, NoSpeechError, SpeakerIdError
from speakerid.features.extraction import Recording, Source
from speakerid.features.frontend import FrontEnd
from speakerid.parallel import Map, attempt_all
from speakerid.recognition import roster
from speakerid.recognition.ledger import Ledger
from speakerid.recognition.model import Model
from speakerid.recognition.results import Enrolment
from speakerid.recognition.scoring import LEAST_SPEECH
from speakerid.recognition.single import MainRecording, read_recording
from speakerid.recognition.speaker import Speaker, spread
from speakerid.recognition.training import Progress, quiet, similarities
from speakerid.recognition.voice_check import VoiceCheck

LEAST_ENROLMENT = 1.0
"""Seconds of speech that a new speaker needs in all."""
PLENTY = 192
"""Once a speaker has so many embeddings, further recordings keep only one for each ``SPARSE``."""
SPARSE = 8.0
"""Seconds of speech."""

_REPEATED = 0.9
"""A clip counts as enrolled already if more than this share of it is."""

LeftOut = tuple[Clip | None, SpeakerIdError]


@dataclass(frozen=True)
class Unreadable:
    """Audio that gave no recording."""

    clip: Clip | None
    error: SpeakerIdError


def read_recordings(
    front_end: FrontEnd,
    corpus: Mapping[str, Sequence[Source]],
    force: bool,
    workers: Map,
    progress: Progress,
) -> dict[str, list[Recording | Unreadable]]:
    """Embed each speaker's audio."""
    jobs = [(name, source) for name, sources in corpus.items() for source in sources]
    results = attempt_all(partial(read_recording, front_end, force), [s for _, s in jobs], workers)
    read: dict[str, list[Recording | Unreadable]] = {name: [] for name in corpus}
    for done, ((name, source), result) in enumerate(zip(jobs, results, strict=True), 1):
        progress("Reading", done, len(jobs))
        clip = source if isinstance(source, Clip) else None
        read[name].append(result if isinstance(result, Recording) else Unreadable(clip, result))
    return read


def enroll(
    model: Model,
    corpus: Mapping[str, Sequence[Recording | Unreadable]],
    *,
    force: bool = False,
    progress: Progress = quiet,
) -> tuple[Model, list[Enrolment]]:
    """The model with each name's usable recordings (itself if none is), and what became of them.

    Unless ``force`` is given, voices are checked against the speakers that the model had before.
    """
    names = roster.check_names(corpus, model.names)
    speakers = dict(zip(model.names, model.speakers, strict=True))
    ledger = Ledger(model.speakers)
    check = None if force or not model.speakers else VoiceCheck(model)
    changed, results = {}, []
    for name, offered in zip(names, corpus.values(), strict=True):
        old = speakers[name].recordings if name in speakers else ()
        new, repeated, failed = _sort_out(name, offered, ledger)
        refusals = _too_little(name, new) if not old else {}
        if check and new and not refusals:
            refusals = check.refusals(name, new)
        failed += [(one.clip, error) for one, error in refusals.items()]
        new = [one for one in new if one not in refusals]
        if new:
            speakers[name] = changed[name] = Speaker.of(name, _extended(old, new))
        elif not old:
            repeated = []
        seconds = round(sum(one.speech_seconds for one in new), 1)
        mixed = tuple((one.clip, one.share) for one in new if isinstance(one, MainRecording))
        results.append(
            Enrolment(name, len(new), seconds, tuple(repeated), tuple(failed), mixed=mixed)
        )
    if changed:
        model = roster.with_speakers(model, changed.values(), progress)
    return model, [replace(r, nearest=_nearest(model, r.speaker)) if r.used else r for r in results]


def read_again(
    speakers: Sequence[Speaker], front_end: FrontEnd, workers: Map, progress: Progress
) -> tuple[Speaker, ...]:
    """The same speakers with another front end's embeddings, from their recordings' files."""
    corpus = {one.name: [_file_of(one, r) for r in one.recordings] for one in speakers}
    read = read_recordings(front_end, corpus, True, workers, progress)
    changed = []
    for speaker in speakers:
        kept = []
        for old, new in zip(speaker.recordings, read[speaker.name], strict=True):
            if isinstance(new, Unreadable):
                raise new.error
            if not _same_audio(old, new) or not new.speech_seconds:
                raise InputError(
                    f"{_label(new.clip)} no longer holds the speech that was enrolled: "
                    f"restore the file, or {_how_to_drop(speaker, old)}."
                )
            kept.append(new)
        changed.append(Speaker.of(speaker.name, _extended((), kept)))
    return tuple(changed)


def _sort_out(
    name: str, offered: Iterable[Recording | Unreadable], ledger: Ledger
) -> tuple[list[Recording], list[Clip | None], list[LeftOut]]:
    """The new recordings with speech, the clips that the speaker has already, and the failures."""
    new: list[Recording] = []
    repeated: list[Clip | None] = []
    failed: list[LeftOut] = []
    for one in offered:
        if isinstance(one, Unreadable):
            failed.append((one.clip, one.error))
        elif one.speech_seconds < LEAST_SPEECH:
            amount = "too little" if one.speech_seconds else "no"
            reason = (
                f"{_label(one.clip)} holds {amount} speech: give a recording of {name!r} talking."
            )
            failed.append((one.clip, NoSpeechError(reason)))
        elif (owner := ledger.owner(one.fingerprint, _REPEATED * one.fingerprint.seconds)) is None:
            ledger.add(name, one.fingerprint)
            new.append(one)
        elif owner == name:
            repeated.append(one.clip)
        else:
            reason = (
                f"{_label(one.clip)} is already enrolled as {owner!r}, so it cannot also be "
                f"{name!r}: give other audio, or remove {owner!r} first."
            )
            failed.append((one.clip, InputError(reason)))
    return new, repeated, failed


def _too_little(name: str, recordings: list[Recording]) -> Mapping[Recording, SpeakerIdError]:
    """A refusal of each recording, if together they are too short to make a speaker."""
    seconds = round(sum(one.speech_seconds for one in recordings), 1)
    reason = f"{name!r} has only {seconds:g} s of speech: give at least {LEAST_ENROLMENT:g} s."
    return dict.fromkeys(recordings if seconds < LEAST_ENROLMENT else (), NoSpeechError(reason))


def _extended(old: Sequence[Recording], new: Iterable[Recording]) -> list[Recording]:
    """The old recordings as they are, then the new ones, which remember their absolute paths."""
    recordings, total = list(old), sum(len(one.embeddings) for one in old)
    for one in new:
        count = len(one.embeddings)
        if total >= PLENTY:
            count = min(count, math.ceil(one.speech_seconds / SPARSE))
        total += count
        # Links stay unresolved: the user's name for a file outlasts its target in a cache.
        clip = one.clip and replace(one.clip, path=os.path.abspath(one.clip.path))  # noqa: PTH100
        kept = one.embeddings[spread(len(one.embeddings), count)]
        recordings.append(replace(one, embeddings=kept, clip=clip))
    return recordings


def _same_audio(one: Recording, other: Recording) -> bool:
    """By the file or by the samples: tags can be edited, and decoders round differently."""
    first, second = one.fingerprint, other.fingerprint
    return first.file == second.file or first.digest == second.digest


def _file_of(speaker: Speaker, recording: Recording) -> Clip:
    if recording.clip is None:
        raise InputError(
            f"The model knows no file for a recording of {speaker.name!r}: enrol the audio into "
            f"a new model, or {_how_to_drop(speaker, recording)}."
        )
    if not os.path.isfile(recording.clip.path):  # noqa: PTH113 (Path.is_file can raise)
        raise InputError(
            f"{recording.clip.path}, a recording of {speaker.name!r}, is gone: put it back, "
            f"or {_how_to_drop(speaker, recording)}."
        )
    return recording.clip


def _how_to_drop(speaker: Speaker, recording: Recording) -> str:
    number = speaker.recordings.index(recording) + 1
    option = f" --recording {number}" if len(speaker.recordings) > 1 else ""
    return f"take it out with 'speakerid remove NAME{option}'"


def _label(clip: Clip | None) -> str:
    return "The audio" if clip is None else clip.path


def _nearest(model: Model, name: str) -> str | None:
    names = model.names
    return names[similarities(model, names.index(name)).argmax()] if len(names) > 1 else None
